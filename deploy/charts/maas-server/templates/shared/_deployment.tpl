{{/* The Deployment of any of the programs. It takes what maas.pod does. */}}
{{- define "maas.deployment" -}}
{{- with index . 0 -}}
apiVersion: apps/v1
kind: Deployment
{{ include "maas.metadata" (list . "" dict) }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  selector:
    matchLabels:
      {{- include "maas.selector" . | nindent 6 }}
  template:
    {{- include "maas.pod" $ | nindent 4 }}
{{- end }}
{{- end }}
