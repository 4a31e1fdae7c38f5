# Two servers of one queue in PostgreSQL. One leads, and the other passes requests on and takes over if need be. They
# run no jobs, and have no rights in the cluster. First make their two secrets, with a certificate for
# fairfeed.fairfeed.svc:
#
#   kubectl -n fairfeed create secret generic fairfeed-database --from-file=url=database-url.txt
#   kubectl -n fairfeed create secret tls fairfeed-tls --cert=cert.pem --key=key.pem
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fairfeed
  namespace: fairfeed
spec:
  replicas: 2
  selector:
    matchLabels: {app: fairfeed}
  template:
    metadata:
      labels: {app: fairfeed}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext: {runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000}
      containers:
        - name: serve
          image: your-registry/fairfeed # an image that has fairfeed on its PATH
          command: [fairfeed, serve, --jobs=0, --run-others, "--listen=0.0.0.0:7700", --tls-cert=/tls/tls.crt,
                    --tls-key=/tls/tls.key, --log-format=json]
          env:
            - name: FAIRFEED_QUEUE
              valueFrom:
                secretKeyRef: {name: fairfeed-database, key: url}
          ports:
            - containerPort: 7700
          readinessProbe:
            tcpSocket: {port: 7700}
          volumeMounts:
            - {name: tls, mountPath: /tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: fairfeed-tls}
---
apiVersion: v1
kind: Service
metadata:
  name: fairfeed
  namespace: fairfeed
spec:
  selector: {app: fairfeed}
  ports:
    - port: 7700
