# One run on Kubernetes, with the KubeRay operator. See docs/cluster.md; the lines marked EDIT are yours to fill in.
apiVersion: ray.io/v1
kind: RayJob
metadata:
  name: pano-batch
spec:
  # EDIT
  entrypoint: pano-batch run s3://my-bucket/urls.txt -d s3://my-bucket/dataset --address auto --gpus 1
  shutdownAfterJobFinishes: true
  ttlSecondsAfterFinished: 600
  rayClusterSpec:
    rayVersion: "2.61.0"
    enableInTreeAutoscaling: true
    authOptions:
      mode: token
    headGroupSpec:
      serviceType: ClusterIP
      rayStartParams:
        num-cpus: "0"
      template:
        spec:
          containers:
            - name: ray-head
              image: &image registry.example.com/pano-batch:0.1.0 # EDIT: built from jobs/Dockerfile
              envFrom: &credentials
                - secretRef:
                    name: pano-batch-store # EDIT: holds AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY
              resources:
                limits: { cpu: "2", memory: 8Gi }
    workerGroupSpecs:
      - groupName: cpu
        replicas: 1
        minReplicas: 0
        maxReplicas: 22
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: ray-worker
                image: *image
                envFrom: *credentials
                resources:
                  limits: { cpu: "16", memory: 48Gi, ephemeral-storage: 200Gi }
      - groupName: gpu
        replicas: 0
        minReplicas: 0
        maxReplicas: 2
        rayStartParams: {}
        template:
          spec:
            containers:
              - name: ray-worker
                image: *image
                envFrom: *credentials
                resources:
                  limits: { cpu: "8", memory: 24Gi, ephemeral-storage: 100Gi, nvidia.com/gpu: "1" }
