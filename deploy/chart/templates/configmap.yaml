{{- if .Values.config }}
apiVersion: v1
kind: ConfigMap
metadata:
  {{- include "berth.metadata" . | nindent 2 }}
data:
  berth.toml: {{ toJson .Values.config }}
{{- end }}
