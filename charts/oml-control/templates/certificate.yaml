{{- include "oml.certificate" (list . "control" (list (print "*." (include "oml.host" (list . "control"))))) }}
