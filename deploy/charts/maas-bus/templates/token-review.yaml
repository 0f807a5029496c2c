{{- if and (eq .Values.auth.method "kubernetes") .Values.auth.bindReviewRole }}
{{- $name := printf "%s:%s:token-review" .Release.Namespace .Values.name | quote }}
{{- /* The built-in system:auth-delegator would also let the bus ask what anyone may do. */}}
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ $name }}
  labels:
    {{- include "maas.labels" . | nindent 4 }}
rules:
  - {apiGroups: [authentication.k8s.io], resources: [tokenreviews], verbs: [create]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: {{ $name }}
  labels:
    {{- include "maas.labels" . | nindent 4 }}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: {{ $name }}}
subjects:
  - {kind: ServiceAccount, name: {{ quote .Values.name }}, namespace: {{ quote .Release.Namespace }}}
{{- end }}
