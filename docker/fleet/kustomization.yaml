# kubectl apply -k docker/fleet. See docs/deployment.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization

images:
  - name: loftline
    newName: loftline  # where you pushed it
    newTag: 0.1.0

resources: [servers.yaml, proxy.yaml, shards/services.yaml]
patches:
  - path: shards/replicas.yaml

# Their names hold a hash of their content, so a change restarts the pods that read them.
configMapGenerator:
  - name: loftline-shards
    envs: [shards/shards.env]
  - name: loftline-nginx
    files: [nginx.conf, shards/shards.conf]
