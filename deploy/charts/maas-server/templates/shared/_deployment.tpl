{{/*
The Deployment of either program. It takes the root, and the program's own part:
  settings     variables by name
  volumes      sources by name, each mounted at /var/run/secrets/maas/<name>
  reserved     for each variable that `settings` in the values may not hold, the value to use instead
  annotations  of the pod
*/}}
{{- define "maas.deployment" -}}
{{- $own := index . 1 }}
{{- with index . 0 }}
{{- $pod := mergeOverwrite (include "maas.sharedPart" . | fromYaml) $own }}
{{- $scheme := include "maas.scheme" . }}
{{- $repository := required "set image.repository to where you pushed the image; deploy/Dockerfile builds it" .Values.image.repository -}}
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
    metadata:
      labels:
        {{- merge (include "maas.labels" . | fromYaml) (.Values.podLabels | default dict) | toYaml | nindent 8 }}
      {{- with merge dict ($pod.annotations | default dict) (.Values.podAnnotations | default dict) }}
      annotations:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      serviceAccountName: {{ quote .Values.name }}
      automountServiceAccountToken: false
      {{- /* Each Service would add variables such as MAAS_AGENT_PORT, in among the settings. */}}
      enableServiceLinks: false
      {{- /* After the delay, the program takes 25 s at most. */}}
      terminationGracePeriodSeconds: {{ add .Values.shutdownDelaySeconds 30 }}
      securityContext:
        {{- toYaml .Values.podSecurityContext | nindent 8 }}
      {{- range $key, $value := pick .Values "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
      {{- if $value }}
      {{- dict $key $value | toYaml | nindent 6 }}
      {{- end }}
      {{- end }}
      topologySpreadConstraints:
        {{- range list "kubernetes.io/hostname" "topology.kubernetes.io/zone" }}
        - topologyKey: {{ . }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              {{- include "maas.selector" (index $ 0) | nindent 14 }}
        {{- end }}
      containers:
        - name: {{ .Chart.Name }}
          image: {{ printf "%s:%s" $repository (.Values.image.tag | default .Chart.AppVersion) | quote }}
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: {drop: [ALL]}
          {{- /* A failed start ends with one line, which `kubectl describe pod` then shows. */}}
          terminationMessagePolicy: FallbackToLogsOnError
          ports:
            - {name: {{ $scheme }}, containerPort: 8080}
          env:
            {{- include "maas.env" (list .Values $pod) | trim | nindent 12 }}
          {{- /* The server listens only once it has migrated its database and loaded every record. */}}
          startupProbe:
            httpGet: {path: /live, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 150
          livenessProbe:
            httpGet: {path: /live, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 10
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /ready, port: {{ $scheme }}, scheme: {{ upper $scheme }}}
            periodSeconds: 5
            timeoutSeconds: 3
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            {{- range $name, $_ := $pod.volumes }}
            - {name: {{ $name }}, mountPath: /var/run/secrets/maas/{{ $name }}, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        {{- range $name, $sources := $pod.volumes }}
        - name: {{ $name }}
          projected:
            defaultMode: 288 # 0440: the pod's group may read it
            sources:
              {{- toYaml $sources | nindent 14 }}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- end }}
{{- end }}
