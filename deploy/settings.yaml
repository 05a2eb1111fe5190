# What server.yaml and ray.yaml both read. The Secret named auricle is yours to make.
apiVersion: v1
kind: ConfigMap
metadata:
  name: auricle
data:
  AURICLE_STORE: s3://your-bucket/auricle
  AURICLE_REQUIRE_KEYS: "true"
  AURICLE_GRAPH_CACHE_MB: "2048"  # with the tasks' 1 GB, this fits the pods' limits
  AWS_REGION: us-east-1
