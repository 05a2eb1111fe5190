# A fleet on Ray Serve, for the KubeRay operator, 1.6 or later. See docs/deployment.md.
apiVersion: ray.io/v1
kind: RayService
metadata:
  name: auricle
spec:
  serveConfigV2: |
    applications:
      - name: auricle
        import_path: auricle_server.fleet:app
        deployments:
          - name: Replica
            max_replicas_per_node: 1  # a replica uses all of its pod's threads
            ray_actor_options: {num_cpus: 2}
  rayClusterConfig:
    rayVersion: 2.61.0
    authOptions: {mode: token}  # the operator makes the token, without which Ray does not start
    enableInTreeAutoscaling: true
    autoscalerOptions:  # for the container that the operator adds to the head's pod
      securityContext: &container
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
    headGroupSpec:
      rayStartParams:
        num-cpus: "0"  # keeps replicas off the head
        disable-usage-stats: "true"
      template:
        spec:
          enableServiceLinks: false
          securityContext: &pod
            runAsNonRoot: true
            seccompProfile: {type: RuntimeDefault}
          containers:
            - name: ray
              image: &image your-registry/auricle:ray
              env:
                - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                # With its statistics off, Ray would still report that they are off.
                - {name: RAY_USAGE_STATS_REPORT_URL, value: ""}
              ports:
                - {name: gcs-server, containerPort: 6379}
                - {name: dashboard, containerPort: 8265}
                - {name: serve, containerPort: 8000}
              resources:
                requests: {cpu: "1", memory: 4Gi}
                limits: {memory: 4Gi}
              securityContext: *container
              volumeMounts:
                - name: bootstrap
                  mountPath: /var/lib/auricle/ray_bootstrap_config.yaml
                  subPath: ray_bootstrap_config.yaml
          volumes:
            - name: bootstrap
              configMap: {name: auricle-ray}
    workerGroupSpecs:
      - groupName: replicas
        replicas: 2
        minReplicas: 2
        maxReplicas: 20
        rayStartParams:
          num-cpus: "2"
        template:
          spec:
            enableServiceLinks: false
            securityContext: *pod
            containers:
              - name: ray
                image: *image
                envFrom:
                  - configMapRef: {name: auricle}
                  - secretRef: {name: auricle}
                env:
                  - {name: RAY_USAGE_STATS_ENABLED, value: "0"}
                  - {name: AURICLE_REPLICA_PORT, value: "8001"}
                  - name: AURICLE_THREADS  # or it would take threads, and memory, for the node's cores
                    valueFrom: {resourceFieldRef: {resource: requests.cpu}}
                ports:
                  - {name: serve, containerPort: 8000}
                  - {name: replica, containerPort: 8001}
                resources:
                  requests: {cpu: "2", memory: 4Gi}
                  limits: {memory: 6Gi}
                securityContext: *container
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: auricle-ray
data:
  # Without this file, Ray's head asks three clouds' metadata services which one it is on.
  ray_bootstrap_config.yaml: "{}"
