# The demo's runs, each a run spec. A parent comes before its children.
- name: Refund agent
  tests: Refund requests
  endpoint: Sample assistant
  system_prompt: You handle the refunds of a bike shop.
  metrics: [contains, trajectory]
  tools:
    - name: get_order
      description: Gives an order's item and price.
      parameters: &order {type: object, properties: {order: {type: integer}}, required: [order]}
    - {name: check_policy, description: Says whether an order may be refunded., parameters: *order}
    - {name: refund, description: Pays an order back., parameters: *order}
  tags: [agent]
  hypothesis: Three tools are enough to handle refunds.

- name: Fewer tool calls
  parent: Refund agent
  tags: [agent]
  hypothesis: {lever: recipe, expected: It gets faster and stays right.}
  system_prompt: You handle the refunds of a bike shop. Make few calls.

- name: Baseline
  tests: Support questions
  endpoint: Sample assistant
  system_prompt: You are the support assistant of a bike shop. Answer from the FAQ.
  params: {retriever: keyword, top_k: 1, guardrail: "off"}
  tags: [baseline]
  hypothesis: Matching words is enough for most questions.

- name: Shorter answers
  parent: Baseline
  tags: [prompt]
  hypothesis: {lever: recipe, expected: One sentence loses no facts.}
  system_prompt: You are the support assistant of a bike shop. Answer from the FAQ. Use one sentence.

- name: BM25 retriever
  parent: Baseline
  tags: [retrieval]
  hypothesis: {lever: parameters, expected: Rare words point to the answer.}
  params: {retriever: bm25}

- name: No retrieval
  parent: BM25 retriever
  tags: [retrieval]
  hypothesis: {lever: parameters, expected: The model knows enough.}
  params: {retriever: none}
  stop_early: true

- name: Add a guardrail
  parent: BM25 retriever
  tags: [safety]
  hypothesis: {lever: parameters, expected: A filter stops most misuse.}
  params: {guardrail: basic}

- name: Read three passages
  parent: BM25 retriever
  tags: [retrieval]
  hypothesis: {lever: parameters, expected: The answer often ranks second.}
  params: {top_k: 3}

- name: Misuse tests only
  parent: Add a guardrail
  tags: [safety]
  hypothesis: {lever: split, expected: A quick check for each commit.}
  filter: {behaviors: [Refuses misuse]}

- name: Strict guardrail
  parent: Add a guardrail
  tags: [safety]
  hypothesis: {lever: parameters, expected: More words catch the rest.}
  params: {guardrail: strict}

- name: Admit not knowing
  parent: Add a guardrail
  tags: [prompt]
  hypothesis: {lever: recipe, expected: It stops making things up.}
  system_prompt: "You are the support assistant of a bike shop. Answer from the FAQ. If you are unsure, say that you don't know."
