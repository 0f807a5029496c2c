apiVersion: v1
kind: ConfigMap
{{ include "maas.metadata" (list . "-database" dict) }}
data:
  pg_address: {{ required "set database.address to PostgreSQL's host or host:port" .Values.database.address | quote }}
  dbname: {{ quote .Values.database.name }}
  tls: {{ quote .Values.database.tls }}
