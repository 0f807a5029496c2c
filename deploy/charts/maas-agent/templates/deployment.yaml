{{- define "maas-agent.part" -}}
{{- $server := .Values.server }}
{{- $url := required "set server.url to the URL of maas-server, such as http://maas-server.maas.svc:8080" $server.url }}
{{- $hasAuthority := or $server.ca.secret $server.ca.configMap }}
{{- if and $hasAuthority (not (hasPrefix "https://" $url)) }}
{{- fail "server.ca is set, but server.url has no TLS; start it with https://" }}
{{- end }}
{{- $syncs := or .Values.sync.tenants .Values.sync.versions -}}
reserved:
  MAAS_INTERNAL_ADDRESS: server.url
  MAAS_INTERNAL_CA_FILE: server.ca
  MAAS_AGENT_CREDENTIALS_USERNAME: credentials.secret
  MAAS_AGENT_CREDENTIALS_PASSWORD: credentials.secret
  TENANT_SYNC_ENABLED: sync.tenants
  VERSION_SYNC_ENABLED: sync.versions
settings:
  MAAS_ENABLED: true
  MAAS_INTERNAL_ADDRESS: {{ quote $url }}
  MICROSERVICE_NAMESPACE: {{ quote .Release.Namespace }}
  MAAS_AGENT_CREDENTIALS_DIR: /var/run/secrets/maas/account
  TENANT_SYNC_ENABLED: {{ .Values.sync.tenants }}
  VERSION_SYNC_ENABLED: {{ .Values.sync.versions }}
  {{- if $hasAuthority }}
  MAAS_INTERNAL_CA_FILE: /var/run/secrets/maas/server-ca/ca.crt
  {{- end }}
  {{- if $syncs }}
  SYNC_TOKEN_FILE: /var/run/secrets/maas/sync/token
  {{- end }}
volumes:
  {{- with .Values.credentials }}
  account:
    - secret:
        name: {{ required "set credentials.secret to the Secret that `maas namespace onboard` prints" .secret | quote }}
        items:
          - {key: {{ quote .usernameKey }}, path: MAAS_AGENT_CREDENTIALS_USERNAME}
          - {key: {{ quote .passwordKey }}, path: MAAS_AGENT_CREDENTIALS_PASSWORD}
  {{- end }}
  {{- if $hasAuthority }}
  server-ca:
    {{- include "maas.authority" (list "server.ca" $server.ca) | nindent 4 }}
  {{- end }}
  {{- if $syncs }}
  sync:
    - serviceAccountToken: {path: token, audience: {{ quote .Values.sync.audience }}}
  {{- end }}
{{- end }}

{{- include "maas.deployment" (list . (include "maas-agent.part" . | fromYaml)) }}
