# Written by reshard.py.
---
apiVersion: v1
kind: Service
metadata: { name: loftline-0 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: loftline-0 }
  ports: [{ name: http, port: 8750 }]
---
apiVersion: v1
kind: Service
metadata: { name: loftline-1 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: loftline-1 }
  ports: [{ name: http, port: 8750 }]
---
apiVersion: v1
kind: Service
metadata: { name: loftline-2 }
spec:
  selector: { statefulset.kubernetes.io/pod-name: loftline-2 }
  ports: [{ name: http, port: 8750 }]
