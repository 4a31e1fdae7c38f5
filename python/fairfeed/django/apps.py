from django.apps import AppConfig


class FairfeedConfig(AppConfig):
    name = "fairfeed.django"
    label = "fairfeed"
