"""A backend for Django's tasks framework. Add "fairfeed.django" to INSTALLED_APPS for the command fairfeed_worker."""

from ._backend import Backend, job_options

__all__ = ["Backend", "job_options"]
