{{ include "maas.deployment" (list . (include "maas-bus.part" . | fromYaml)) }}
