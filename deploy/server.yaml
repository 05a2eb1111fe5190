# Plain servers on one S3 store. See docs/deployment.md.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: auricle
spec:
  selector:
    matchLabels: {app: auricle}
  strategy:
    rollingUpdate: {maxUnavailable: 0}
  template:
    metadata:
      labels: {app: auricle}
    spec:
      enableServiceLinks: false  # or the Service below would set AURICLE_PORT to its own URL
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
        seccompProfile: {type: RuntimeDefault}
      containers:
        - name: auricle
          image: your-registry/auricle:cpu
          envFrom:
            - configMapRef: {name: auricle}
            - secretRef: {name: auricle}
          env:
            - name: AURICLE_THREADS  # or it would take threads, and memory, for the node's cores
              valueFrom: {resourceFieldRef: {resource: requests.cpu}}
          ports:
            - {name: http, containerPort: 8000}
          resources:
            requests: {cpu: "2", memory: 3Gi}
            limits: {memory: 4Gi}
          startupProbe:  # a new pod compiles its graphs
            httpGet: {path: /readyz, port: http}
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          lifecycle:
            preStop:  # SIGTERM closes the port at once, and the Service takes a moment to notice
              exec: {command: [sleep, "5"]}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          volumeMounts:
            - {name: home, mountPath: /var/lib/auricle}
            - {name: uploads, mountPath: /tmp}
      volumes:
        - {name: home, emptyDir: {}}
        - {name: uploads, emptyDir: {}}
---
apiVersion: v1
kind: Service
metadata:
  name: auricle
spec:
  selector: {app: auricle}
  ports:
    - {name: http, port: 8000, targetPort: http}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata:
  name: auricle
spec:
  scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: auricle}
  minReplicas: 2
  maxReplicas: 20
  metrics:
    - type: Resource
      resource:
        name: cpu
        target: {type: Utilization, averageUtilization: 60}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: auricle
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: auricle}
