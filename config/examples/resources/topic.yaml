# A topic as a custom resource. POST /api/declarations/v1/apply applies it, and DELETE on that path deletes the topic.

apiVersion: core.netcracker.com/v1
kind: MaaS
subKind: Topic
# The classifier; `spec.classifier.name` can replace the name. Resources have no ${...} variables.
metadata:
  name: reviews
  namespace: demo
# The keys of a `topic` document, with `topicNameTemplate` for its `name`. `{}` means the broker's defaults.
spec:
  # While the namespace lacks this template, the resource waits (202). Applying topic-template.yaml completes it.
  template: compacted
  pragma:
    # Adopt a topic of this name that the broker has already.
    onEntityExists: merge
