apiVersion: apps/v1
kind: Deployment
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
spec:
  {{- if not .Values.autoscaling.enabled }}
  replicas: {{ .Values.replicas }}
  {{- end }}
  strategy:
    # A pod stops only once another is ready to take its chats.
    rollingUpdate: {maxUnavailable: 0, maxSurge: 1}
  progressDeadlineSeconds: {{ add .Values.startupSeconds 300 }}
  selector:
    matchLabels:
      {{- include "berth.selector" . | nindent 6 }}
  template:
    metadata:
      labels:
        {{- merge (include "berth.selector" . | fromYaml) .Values.podLabels | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ sha256sum .Values.config | quote }}
        {{- with .Values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ include "berth.name" . }}
      automountServiceAccountToken: false
      # Those of a Service named berth would begin with BERTH_, as settings do.
      enableServiceLinks: false
      {{- /* After its turns, a pod needs time to save its chats and hand them over. */}}
      terminationGracePeriodSeconds: {{ add .Values.preStopSeconds .Values.shutdownGraceSeconds 60 }}
      {{- if eq .Values.privilege "userNamespace" }}
      hostUsers: false
      {{- end }}
      containers:
        - name: berth
          image: "{{ required "set image.repository to where you pushed the image" .Values.image.repository }}:{{ required "set image.tag" .Values.image.tag }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          securityContext:
            readOnlyRootFilesystem: true
            {{- if eq .Values.privilege "userNamespace" }}
            runAsNonRoot: true
            runAsUser: 10001
            runAsGroup: 10001
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            # A sandbox cannot mount its /proc while parts of this one are masked.
            procMount: Unmasked
            # The runtime's own profiles refuse new namespaces, and mounts.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            {{- else }}
            privileged: true
            runAsUser: 0
            runAsGroup: 0
            {{- end }}
          ports:
            - {name: http, containerPort: 8470}
            - {name: peer, containerPort: 8471}
          envFrom:
            - secretRef: {name: {{ .Values.existingSecret | quote }}}
          env:
            # Named, so that a pod says which one the Secret lacks.
            {{- range list "BERTH_TOKEN" "BERTH_SECRET" "BERTH_DATABASE_URL" }}
            - name: {{ . }}
              valueFrom:
                secretKeyRef: {name: {{ $.Values.existingSecret | quote }}, key: {{ . }}}
            {{- end }}
            - name: BERTH_BLOB_URL
              value: {{ required "set blobURL, such as s3://bucket/prefix" .Values.blobURL | quote }}
            - name: BERTH_PEER_ADDRESS
              valueFrom:
                fieldRef: {fieldPath: status.podIP}
            - name: BERTH_SHUTDOWN_GRACE
              value: {{ int .Values.shutdownGraceSeconds }}s
            {{- if .Values.config }}
            - name: BERTH_CONFIG
              value: /etc/berth/berth.toml
            {{- end }}
            {{- if and .Values.ingress.enabled (not .Values.env.BERTH_PUBLIC_URL) }}
            - name: BERTH_PUBLIC_URL
              value: {{ include "berth.ingressURL" . | quote }}
            {{- end }}
            {{- range $name, $value := .Values.env }}
            - name: {{ $name | quote }}
              value: {{ $value | quote }}
            {{- end }}
            {{- with .Values.extraEnv }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: {{ div .Values.startupSeconds 2 }}
          # Not /readyz: an outage of the database or the bucket would take away every pod, where clients should get 503.
          readinessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
          # Patient, since a restart ends every turn here.
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 10
            timeoutSeconds: 10
            failureThreshold: 6
          lifecycle:
            preStop:
              sleep: {seconds: {{ .Values.preStopSeconds }}}
          resources:
            {{- toYaml .Values.resources | nindent 12 }}
          volumeMounts:
            - {name: data, mountPath: /var/lib/berth}
            - {name: tmp, mountPath: /tmp}
            {{- if .Values.config }}
            - {name: config, mountPath: /etc/berth, readOnly: true}
            {{- end }}
            {{- with .Values.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: data
          emptyDir: {sizeLimit: {{ .Values.dataSizeLimit | quote }}}
        - name: tmp
          emptyDir: {sizeLimit: 1Gi}
        {{- if .Values.config }}
        - name: config
          configMap: {name: {{ include "berth.name" . }}}
        {{- end }}
        {{- with .Values.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      {{- with .Values.topologyKeys }}
      topologySpreadConstraints:
        {{- range . }}
        - topologyKey: {{ . | quote }}
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          # The pods that an upgrade replaces do not count.
          matchLabelKeys: [pod-template-hash]
          labelSelector:
            matchLabels:
              {{- include "berth.selector" $ | nindent 14 }}
        {{- end }}
      {{- end }}
      {{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" }}
      {{- with get $.Values $field }}
      {{ $field }}:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- end }}
