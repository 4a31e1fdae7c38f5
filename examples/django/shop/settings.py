import os

DEBUG = True  # it is an example, with no sign-in
SECRET_KEY = "example"
ROOT_URLCONF = "shop.urls"
INSTALLED_APPS = ["shop", "fairfeed.django"]

# The queue is in this database too. PGHOST, PGUSER and the like say the rest.
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": os.environ["PGDATABASE"]}}

TASKS = {
    "default": {
        "BACKEND": "fairfeed.django.Backend",
        "OPTIONS": {"database": "default", "tenant": "tenant", "job": {"retries": 3, "timeout": 60}},
    }
}
