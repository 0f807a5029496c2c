{{- if .Values.dashboard.enabled }}
apiVersion: v1
kind: ConfigMap
{{ include "maas.metadata" (list . "-dashboard" .Values.dashboard.labels) }}
data:
  maas.json: |
    {{- .Files.Get "files/dashboard.json" | nindent 4 }}
{{- end }}
