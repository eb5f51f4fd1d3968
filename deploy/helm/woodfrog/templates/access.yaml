{{- /*
A hook, and only while the Secret is missing, so that it is no part of any revision. Otherwise a
rollback would bring back revoked tokens, and an uninstall would remove the keys to the kept data.
*/}}
{{- if not (or .Values.access.existingSecret (lookup "v1" "Secret" .Release.Namespace "access")) }}
{{- $admin := printf "wf_%s" (randAlphaNum 43) }}
apiVersion: v1
kind: Secret
metadata:
  {{- include "woodfrog.metadata" (list . "access") | nindent 2 }}
  annotations:
    helm.sh/hook: pre-install,pre-upgrade
data:
  service-token: {{ randAlphaNum 43 | b64enc }}
  admin-token: {{ b64enc $admin }}
  tokens.toml: {{ printf "[[token]]\nname = \"operator\"\nrole = \"admin\"\nsha256 = \"%s\"\n" (sha256sum $admin) | b64enc }}
{{- end }}
