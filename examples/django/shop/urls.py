from django.db import transaction
from django.http import HttpRequest, JsonResponse
from django.urls import path

from .models import Order
from .tasks import import_product, send_receipt


@transaction.atomic
def order(request: HttpRequest, tenant: str) -> JsonResponse:
    made = Order.objects.create(tenant=tenant, address=request.POST["address"])
    receipt = send_receipt.enqueue(tenant, made.id)
    if request.POST.get("card") == "declined":
        transaction.set_rollback(True)  # neither the order nor its job will ever have existed
        return JsonResponse({"error": "the card was declined"}, status=402)
    return JsonResponse({"receipt": receipt.id})


@transaction.atomic
def catalog(request: HttpRequest, tenant: str) -> JsonResponse:
    names = request.POST["names"].split()
    for name in names:
        import_product.enqueue(tenant, name)
    return JsonResponse({"importing": len(names)})


def receipt(request: HttpRequest, id: str) -> JsonResponse:
    result = send_receipt.get_result(id)
    value = result.return_value if result.status == "SUCCESSFUL" else None
    return JsonResponse({"status": result.status, "value": value})


urlpatterns = [path("<tenant>/orders", order), path("<tenant>/catalog", catalog), path("receipts/<id>", receipt)]
