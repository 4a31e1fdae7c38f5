# `fairfeed pilot`, with the least rights that it needs. It cannot read a secret or a log, or touch another namespace.
apiVersion: v1
kind: ServiceAccount
metadata:
  name: fairfeed-pilot
  namespace: fairfeed
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: fairfeed-pilot
  namespace: fairfeed-pilots
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, list, delete]}
  - {apiGroups: [""], resources: [secrets], verbs: [create, delete]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: fairfeed-pilot
  namespace: fairfeed-pilots
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: fairfeed-pilot}
subjects:
  - {kind: ServiceAccount, name: fairfeed-pilot, namespace: fairfeed}
---
# The template of a pilot. Add your volumes, tolerations and node selectors to it.
apiVersion: v1
kind: ConfigMap
metadata:
  name: fairfeed-pilot
  namespace: fairfeed
data:
  pod.yaml: |
    apiVersion: v1
    kind: Pod
    metadata:
      name: pilot
      namespace: fairfeed-pilots
    spec:
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      containers:
        - name: pilot
          image: your-registry/jobs # an image that has fairfeed on its PATH, and all that your jobs need
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fairfeed-pilot
  namespace: fairfeed
spec:
  replicas: 1
  selector:
    matchLabels: {app: fairfeed-pilot}
  template:
    metadata:
      labels: {app: fairfeed-pilot}
    spec:
      serviceAccountName: fairfeed-pilot
      securityContext: {runAsNonRoot: true, runAsUser: 1000}
      containers:
        - name: pilot
          image: your-registry/fairfeed # this one needs kubectl too
          command: [fairfeed, pilot, --on=kubernetes, --template=/template/pod.yaml, --max=20, --has=cpus=4, --has=memory=8G,
                    "--connect=https://fairfeed.fairfeed.svc:7700", --cacert=/tls/tls.crt, --log-format=json]
          env:
            - name: FAIRFEED_QUEUE
              valueFrom:
                secretKeyRef: {name: fairfeed-database, key: url}
          volumeMounts:
            - {name: template, mountPath: /template, readOnly: true}
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: template
          configMap: {name: fairfeed-pilot}
        - name: tls
          secret:
            secretName: fairfeed-tls
            items: [{key: tls.crt, path: tls.crt}]
