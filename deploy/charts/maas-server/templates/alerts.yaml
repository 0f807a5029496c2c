{{- if .Values.alerts.enabled }}
{{ include "maas.alerts" . }}
{{- end }}
