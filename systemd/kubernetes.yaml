# A peer that runs in the cluster, and runs its checks there as Jobs. docs/kubernetes.md has the steps.
# For a peer outside the cluster, leave out the last two objects, and give it this service account's token.
apiVersion: v1
kind: Namespace
metadata:
  name: sluice
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: sluiced
  namespace: sluice
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: sluiced
  namespace: sluice
rules:
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [create, list, delete]
  # `patch` sets the label that cuts a pod off before `run`.
  - apiGroups: [""]
    resources: [pods]
    verbs: [get, list, watch, patch]
  # A websocket needs `get`, and on newer clusters `create` too.
  - apiGroups: [""]
    resources: [pods/exec]
    verbs: [get, create]
  # For the output of a service that failed.
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  # For why a Job has no pod, as under a quota.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # To see that its own are there, and that no other undoes them.
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: sluiced
  namespace: sluice
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: Role, name: sluiced }
subjects:
  - { kind: ServiceAccount, name: sluiced, namespace: sluice }
---
# Policies add up, so no other in this namespace may allow these pods anything.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sluice-no-network
  namespace: sluice
spec:
  podSelector:
    matchLabels: { sluice.network: none }
  policyTypes: [Ingress, Egress]
---
# No run's `setup` can reach another run's pod.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: sluice-no-ingress
  namespace: sluice
spec:
  podSelector:
    matchExpressions: [{ key: sluice.network, operator: Exists }]
  policyTypes: [Ingress]
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: sluiced
  namespace: sluice
data:
  sluiced.toml: |
    slots = 100
    state_dir = "/var/lib/sluice"

    [kubernetes]
    namespace = "sluice"
    network_policy = "enforced"

    [[repo]]
    url = "https://git.example.com/team/app.git"
---
# A StatefulSet, so that a peer keeps its host name, and removes the Jobs that it left when it starts again.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: sluiced
  namespace: sluice
spec:
  replicas: 1
  selector:
    matchLabels: { app.kubernetes.io/name: sluiced }
  template:
    metadata:
      labels: { app.kubernetes.io/name: sluiced }
    spec:
      serviceAccountName: sluiced
      securityContext: { runAsNonRoot: true, runAsUser: 1000, fsGroup: 1000, seccompProfile: { type: RuntimeDefault } }
      containers:
        - name: sluiced
          image: registry.example.com/sluice:1
          command: [sluiced, --log-format, json]
          env:
            - { name: HOME, value: /var/lib/sluice }
            - { name: GIT_CONFIG_GLOBAL, value: /etc/sluice-git/gitconfig }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: config, mountPath: /etc/sluice }
            - { name: git, mountPath: /etc/sluice-git }
            - { name: state, mountPath: /var/lib/sluice }
      volumes:
        - { name: config, configMap: { name: sluiced } }
        - { name: git, secret: { secretName: sluiced-git } }
        - { name: state, emptyDir: {} }
