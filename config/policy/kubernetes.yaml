# Kubernetes and the tools around it: kubectl, oc, helm, kubeadm, etcdctl, GitOps and network plugins.
variables: [KUBECONFIG, ETCDCTL_API]

patterns:
  # Kinds other than Secret, in a list or with a name: `pods`, `deploy,svc`, `pod/shop`.
  KINDS: |-
    (?xi-u) (?: (?:^|,) (?:[a-rt-z]|s[a-df-z0-9]|se[abd-z]|sec[a-qs-z]|secret(?:store|provider)) [a-z0-9.-]* )+
    (?:/[\w.:@-]+)?
  # No comma, since kubectl joins `pods ,secrets` into one list.
  OBJECT: '\w[\w.:@-]*'
  SECRETS: '(?i)([^ ]*,)?secrets?(\.[a-z0-9.]*)?([,/][^ ]*)?'
  SECRETS_PATH: '(?i)/api/v1/(watch/)?(namespaces/[^/]+/)?secrets([/?].*)?'
  # The formats that end in -file would show that file.
  OUTPUT: '(?s)wide|name|json|yaml|go-template|(jsonpath|jsonpath-as-json|go-template|template|custom-columns)=.*'
  NAME_OUTPUT: 'jsonpath=\{\.items\[(\d+|\*)\]\.metadata\.name\}|custom-columns=(NAME)?:\.?metadata\.name'
  CONTENT_OUTPUT: |-
    (?xs) json | k?yaml | (?:jsonpath|go-template|template|custom-columns)[a-z-]* =
    (?: .*\b(?:data|annotations)\b.* | .*\{\s*(?:json\s+)?(?:[.@$]|\.items(?:\[[*\d]\])?|\.\*)?\s*\}.* )
  HEALTH_PATH: '/(healthz|livez|readyz)(/[\w-]+)*/?(\?verbose(=\w+)?)?|/version|/metrics'
  # Higher levels log the bodies of responses.
  LOG_LEVEL: '[0-6]'
  LOOPBACK_ENDPOINTS: '((^|,)(https?://)?(localhost|127\.0\.0\.1|\[::1\]):\d+)+'
  ETCD_SECRETS: '/(registry|kubernetes\.io)/secrets(/.*)?'

programs:
  - name: kubectl oc microk8s.kubectl
    options: >-
      -n|--namespace=TEXT --context=TEXT --kubeconfig=PATH --request-timeout=TEXT -v|--v=LOG_LEVEL
    reads:
      - usage: get -o|--output=name KINDS OBJECT...
        options: &selection >-
          -A|--all-namespaces -l|--selector=TEXT --field-selector=TEXT --sort-by=TEXT --no-headers --ignore-not-found
        prints: ids
      - usage: get -o|--output=NAME_OUTPUT pods|pod|po|nodes|node|no|namespaces|ns|deployments|deployment|deploy
        options: *selection
        prints: ids
      - usage: get KINDS OBJECT|KINDS...
        options: >-
          -A|--all-namespaces -l|--selector=TEXT --field-selector=TEXT --sort-by=TEXT --no-headers --ignore-not-found
          -o|--output=OUTPUT --template=TEXT -L|--label-columns=TEXT --show-labels --show-kind --show-managed-fields
          --chunk-size=NUMBER --subresource=status|scale
      - usage: get SECRETS OBJECT...
        options: >-
          -A|--all-namespaces -l|--selector=TEXT --field-selector=TEXT --no-headers --ignore-not-found --show-labels
          -o|--output=name|wide --sort-by=.metadata.name|.metadata.creationTimestamp
      - get --raw=HEALTH_PATH
      # Describing a Secret can show a service account's token. A number stands for what `-o name` printed.
      - usage: describe KINDS|NUMBER OBJECT|KINDS...
        options: -A|--all-namespaces -l|--selector=TEXT --show-events
      - describe
      - usage: logs TEXT...
        options: >-
          -c|--container=TEXT -l|--selector=TEXT -p|--previous --tail=TEXT --since=TEXT --since-time=TEXT --timestamps
          --all-containers --all-pods --prefix --limit-bytes=NUMBER --max-log-requests=NUMBER --ignore-errors
      - usage: adm? top pods|pod|po|nodes|node|no TEXT...
        options: >-
          -A|--all-namespaces -l|--selector=TEXT --field-selector=TEXT --sort-by=TEXT --no-headers --containers --sum
          --show-capacity --use-protocol-buffers
      - {usage: events, options: -A|--all-namespaces --for=TEXT --types=TEXT --no-headers -o|--output=OUTPUT}
      - usage: rollout status|history KINDS OBJECT...
        options: -l|--selector=TEXT --revision=NUMBER --timeout=TEXT -w|--watch[=false] -o|--output=OUTPUT
      - usage: auth can-i TEXT...
        options: -A|--all-namespaces -q|--quiet --list --no-headers --subresource=TEXT --as=TEXT --as-group=TEXT
      - auth whoami
      - cluster-info|api-versions
      - {usage: version, options: --client --short -o|--output=json|yaml}
      - usage: api-resources
        options: --namespaced --api-group=TEXT --verbs=TEXT --sort-by=TEXT --no-headers -o|--output=wide|name
      - {usage: explain TEXT, options: --recursive --api-version=TEXT}
      - config current-context|get-clusters|get-users
      - {usage: config get-contexts TEXT..., options: --no-headers -o|--output=name}
      - {usage: config view, options: --minify -o|--output=OUTPUT}
      - usage: exec TEXT? NUMBER... -- COMMAND
        options: -c|--container=TEXT -i|--stdin -t|--tty -q|--quiet
    allow:
      - kubectl get pods,svc -A -o wide
      - kubectl --kubeconfig /etc/kubernetes/admin.conf -n shop describe deploy/cart
      - kubectl logs $(kubectl get pods -l app=cart -o name) --previous --tail=50
      - kubectl get secrets -n shop
      - kubectl get secret cart -o name
      - kubectl get --raw '/readyz?verbose'
      - kubectl exec cart-0 -c app -- kubectl version
    ask:
      - kubectl delete pod cart-0
      - kubectl get pods -w
      - kubectl logs -f cart-0
      - kubectl get pods --server https://far:6443
      - kubectl get pods -o go-template-file=/etc/hosts
      - kubectl get secrets -v 8
      - kubectl describe secret cart
      - kubectl get $(kubectl get secrets -o name) -o yaml
      - kubectl get --raw /api/v1/nodes/n1/proxy/logs/
      - kubectl exec cart-0 -- reindex

  - name: kubectl oc microk8s.kubectl
    options: >-
      -n|--namespace=TEXT --context=TEXT --kubeconfig=PATH -l|--selector=TEXT --field-selector=TEXT --sort-by=TEXT
      --request-timeout=TEXT
    forbids:
      - {usage: get SECRETS -o|--output=CONTENT_OUTPUT, because: &secret it prints the content of a Secret}
      - {usage: get SECRETS --template, because: *secret}
      - {usage: get --raw=SECRETS_PATH, because: *secret}
      - {usage: view-secret, because: *secret}
      - {usage: extract SECRETS, because: *secret}
      - {usage: config view --raw|--flatten, because: it prints the cluster's credentials}
      - {usage: create token, because: &token it prints a token}
      - {usage: whoami -t|--show-token, because: *token}
      - {usage: sa|serviceaccounts get-token|new-token|create-kubeconfig, because: *token}
    ask:
      - kubectl delete secret cart
      - kubectl create secret generic cart --from-literal=mode=slow -o yaml
      - kubectl get secrets -o 'custom-columns=NAME:.metadata.name,TYPE:.type'
      - kubectl config use-context shop
    deny:
      - kubectl get secret cart -n shop -o yaml
      - kubectl get -o json cm,Secrets.v1
      - kubectl get secret/cart -ojsonpath='{.data.url}'
      - kubectl get secret cart --output=yaml
      - kubectl get pod/cart-0 secret/cart -o yaml
      - kubectl get --raw /api/v1/namespaces/shop/secrets/cart
      - kubectl config view --raw
      - kubectl create token deployer

  - name: oc
    options: -n|--namespace=TEXT
    reads: [status|whoami|projects|project]
    allow: [oc status -n shop]
    ask: [oc project shop]

  # Of its subcommands, only kubectl, crictl and ctr are also the names of programs.
  - name: k3s
    reads: [COMMAND, -v|--version, check-config]
    allow: [k3s kubectl get nodes]
    ask: [k3s server, k3s kubectl drain n1]
    deny: [k3s kubectl get secret cart -o yaml]

  # `get`, and `status` as JSON or YAML, show a release's values and manifests, which can hold secrets.
  - name: helm
    options: -n|--namespace=TEXT --kube-context=TEXT --kubeconfig=PATH
    reads:
      - usage: list|ls
        options: >-
          -A|--all-namespaces -a|--all -q|--short -d|--date -r|--reverse -f|--filter=TEXT -l|--selector=TEXT
          -m|--max=NUMBER -o|--output=table|json|yaml --deployed --failed --pending --superseded --uninstalled
          --uninstalling --no-headers
      - {usage: status TEXT, options: --revision=NUMBER --show-desc --show-resources}
      - {usage: history|hist TEXT, options: --max=NUMBER -o|--output=table|json|yaml}
      - {usage: version, options: --short}
      - repo|plugin list|ls
    allow: [helm list -A --failed, helm history cart -n shop]
    ask: [helm rollback cart 3, helm get values cart, helm status cart -o json]

  - name: kubeadm
    options: --kubeconfig=PATH
    reads:
      - {usage: alpha? certs check-expiration, options: --cert-dir=PATH -o|--output=text|json|yaml}
      - {usage: version, options: -o|--output=short|json|yaml}
    forbids:
      - {usage: token list|create, because: it prints tokens that let a machine join the cluster}
    allow: [kubeadm certs check-expiration]
    ask: [kubeadm certs renew all, kubeadm token delete abcdef]
    deny: [kubeadm token list]

  - name: etcdctl
    options: >-
      --endpoints=LOOPBACK_ENDPOINTS|URL --cacert=PATH --cert=PATH --key=PATH -w|--write-out=TEXT
      --command-timeout=TEXT --dial-timeout=TEXT --insecure-skip-tls-verify
    reads:
      - {usage: endpoint health|status|hashkv, options: --cluster}
      - member|alarm list
      - version|cluster-health
      - {usage: "get --keys-only[=true] TEXT", options: --prefix --limit=NUMBER}
    forbids:
      - {usage: get ETCD_SECRETS, because: it reads the cluster's Secrets}
    allow:
      - ETCDCTL_API=3 etcdctl --endpoints=https://127.0.0.1:2379 --key /etc/etcd/server.key endpoint status -w table
    ask:
      - etcdctl defrag
      - etcdctl alarm disarm
      - etcdctl get / --prefix
      - etcdctl get / --prefix --keys-only --keys-only=false
      - etcdctl --endpoints=127.0.0.1:2379,far:2379 member list
    deny: [etcdctl get /registry/secrets/shop/cart]

  - name: flux
    options: -n|--namespace=TEXT --context=TEXT --kubeconfig=PATH --timeout=TEXT
    reads:
      - usage: get all|sources|source|kustomizations|kustomization|ks|helmreleases|helmrelease|hr|images|alerts TEXT...
        options: -A|--all-namespaces --no-header --status-selector=TEXT -l|--label-selector=TEXT
      - usage: logs|events|stats
        options: -A|--all-namespaces --level=TEXT --kind=TEXT --name=TEXT --since=TEXT --tail=NUMBER --for=TEXT
      - check|version
    allow: [flux get kustomizations -A]
    ask: [flux reconcile kustomization shop, flux get all --watch]

  - name: argocd
    options: --grpc-web --core
    reads:
      - usage: app get|list|history|resources TEXT?
        options: >-
          -o|--output=wide|name|json|yaml|tree -l|--selector=TEXT -p|--project=TEXT -N|--app-namespace=TEXT
          --show-operation
      - cluster|proj|repo list
      - {usage: version, options: --client --short}
    forbids:
      - {usage: admin initial-password, because: it prints the administrator's password}
      - {usage: account generate-token, because: it prints a token}
    allow: [argocd app get shop]
    ask: [argocd app sync shop, argocd app get shop --hard-refresh]
    deny: [argocd admin initial-password]

  - name: istioctl
    options: -n|--namespace=TEXT -i|--istioNamespace=TEXT --context=TEXT --kubeconfig=PATH
    reads:
      - proxy-status|ps TEXT?
      - proxy-config|pc cluster|clusters|endpoint|endpoints|listener|listeners|route|routes TEXT
      - {usage: analyze, options: -A|--all-namespaces}
      - version
    allow: [istioctl proxy-status]
    ask: [istioctl install, istioctl proxy-config log cart-0 --level debug]

  - name: calicoctl
    reads:
      - node status
      - version
      - {usage: ipam show, options: --show-blocks}
      - {usage: get nodes|node|ippools|ippool|ipPool|bgppeers|bgppeer|bgpPeer TEXT?, options: -o|--output=wide|yaml}
    allow: [calicoctl node status]
    ask: [calicoctl node run]

  - name: cilium cilium-dbg
    options: -n|--namespace=TEXT
    reads:
      - usage: status
        options: --verbose --brief --all-addresses --all-controllers --all-health --all-nodes -o|--output=json
      - endpoint|service|node|identity list
      - version
    allow: [cilium status --verbose]
    ask: [cilium connectivity test]
