import time

from django.tasks import task

from fairfeed import current_job
from fairfeed.django import job_options

from .models import Order, Product


@task
@job_options(unique_key=lambda tenant, order_id: f"receipt {order_id}")
def send_receipt(tenant: str, order_id: int) -> str:
    order = Order.objects.get(tenant=tenant, id=order_id)
    current_job().log(f"writing to {order.address}")
    return f"sent to {order.address}"


@task
def import_product(tenant: str, name: str) -> None:
    time.sleep(0.05)  # as if it fetched a picture
    Product.objects.get_or_create(tenant=tenant, name=name)
