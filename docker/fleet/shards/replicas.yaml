# Written by reshard.py.
apiVersion: apps/v1
kind: StatefulSet
metadata: { name: loftline }
spec: { replicas: 3 }
