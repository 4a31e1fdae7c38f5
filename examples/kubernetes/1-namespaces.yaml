# Pilots have a namespace of their own. Whoever may create pods in a namespace can read its secrets through them, and
# the servers' namespace has the database's password.
apiVersion: v1
kind: Namespace
metadata:
  name: fairfeed
---
apiVersion: v1
kind: Namespace
metadata:
  name: fairfeed-pilots
