# What stanch needs to diagnose. It reads no Secret and no ConfigMap.
# Bind stanch-read with a RoleBinding in each namespace that the config lists, and
# stanch-read-nodes with a ClusterRoleBinding. docs/kubernetes.md has the commands.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stanch-read
rules:
  - apiGroups: [""]
    resources: [pods, events, persistentvolumeclaims, services, resourcequotas]
    verbs: [get, list]
  - apiGroups: [""]
    resources: [pods/log]
    verbs: [get]
  - apiGroups: [apps]
    resources: [deployments, statefulsets, daemonsets, replicasets, controllerrevisions]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [jobs, cronjobs]
    verbs: [get, list]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [get, list]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [get, list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: stanch-read-nodes
rules:
  - apiGroups: [""]
    resources: [nodes]
    verbs: [get, list]
