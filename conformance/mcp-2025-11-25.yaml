# The checks that are expected to fail, as SCENARIO:CHECK. One that passes fails the run too.
server:
  # They need prompts, resources, completion or logging. The server declares only tools.
  - completion-complete:completion-complete
  - logging-set-level:logging-set-level
  - prompts-get-embedded-resource:prompts-get-embedded-resource
  - prompts-get-simple:prompts-get-simple
  - prompts-get-with-args:prompts-get-with-args
  - prompts-get-with-image:prompts-get-with-image
  - prompts-list:prompts-list
  - resources-list:resources-list
  - resources-read-binary:resources-read-binary
  - resources-read-text:resources-read-text
  - resources-subscribe:resources-subscribe
  - resources-templates-read:resources-templates-read
  - resources-unsubscribe:resources-unsubscribe
  - tools-call-with-logging:tools-call-with-logging

  # It wants a loopback Origin accepted. Every Origin is refused unless --allowed-origins has it.
  - dns-rebinding-protection:localhost-host-valid-accepted

  # They need the suite's fixture tools.
  - elicitation-sep1034-defaults:elicitation-sep1034-general
  - elicitation-sep1330-enums:elicitation-sep1330-general
  - json-schema-2020-12:json-schema-2020-12-tool-found
  - tools-call-audio:tools-call-audio
  - tools-call-elicitation:tools-call-elicitation
  - tools-call-embedded-resource:tools-call-embedded-resource
  - tools-call-error:tools-call-error
  - tools-call-image:tools-call-image
  - tools-call-mixed-content:tools-call-mixed-content
  - tools-call-sampling:tools-call-sampling
  - tools-call-simple-text:tools-call-simple-text
  - tools-call-with-progress:tools-call-with-progress

  # Only warnings: they need a stateful server, and this one is stateless.
  - server-sse-multiple-streams:server-sse-multiple-streams-session
  - server-sse-polling:server-sse-polling-session
