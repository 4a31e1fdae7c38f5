from django.db import models


class Product(models.Model):
    tenant = models.TextField()
    name = models.TextField()


class Order(models.Model):
    tenant = models.TextField()
    address = models.TextField()
