# The built-in rules. They come after the operator's own, and each applies only to a target that its playbook is for.
rules:
  - name: built-in-service-down
    match:
      - alertname=~"HostSystemdServiceCrashed|NodeSystemdService(Failed|Crashlooping)|Systemd(Unit|Service)(Failed|Inactive)|SystemdServiceCrashed"
      - name!=""
    playbook: service-down

  - name: built-in-disk-full
    match:
      - alertname=~"HostOutOfDiskSpace|HostDisk(May|Will)FillIn24Hours|NodeFilesystem(SpaceFillingUp|AlmostOutOfSpace)|DiskFull"
      - mountpoint!=""
    playbook: disk-full

  - name: built-in-inodes
    match:
      - alertname=~"HostOutOfInodes|HostInodes(May|Will)FillIn24Hours|NodeFilesystem(FilesFillingUp|AlmostOutOfFiles)"
      - mountpoint!=""
    playbook: inodes

  - name: built-in-read-only-disk
    match: ['alertname=~"(Host|Node)Filesystem(DeviceError|Read[Oo]nly)"', 'mountpoint!=""']
    playbook: read-only-disk

  - name: built-in-memory
    match:
      - alertname=~"Host(OutOfMemory|MemoryUnderMemoryPressure|SwapIsFillingUp|OomKillDetected)|NodeMemory(MajorPagesFaults|HighUtilization)"
    playbook: memory

  - name: built-in-cpu
    match: ['alertname=~"Host(HighCpuLoad|CpuStealNoisyNeighbor|ContextSwitching(High)?)|Node(CPUHighUsage|SystemSaturation)"']
    playbook: cpu

  - name: built-in-disk-io
    match:
      - alertname=~"Host(DiskIoUtilizationHigh|CpuHighIowait|UnusualDisk(Io|(Read|Write)(Latency|Rate)))|NodeDiskIOSaturation"
    playbook: disk-io

  - name: built-in-file-descriptors
    match: ['alertname=~"NodeFileDescriptorLimit|(Jvm|Process)FileDescriptorsExhaustion"']
    playbook: file-descriptors

  - name: built-in-network
    match:
      - alertname=~"Host(Network(Receive|Transmit)Errors|NetworkInterfaceSaturated|UnusualNetworkThroughput(In|Out))|NodeNetwork(ReceiveErrs|TransmitErrs|InterfaceFlapping)"
      - device!=""
    playbook: network

  - name: built-in-bond
    match: ['alertname=~"HostNetworkBondDegraded|NodeBondingDegraded"', 'master!=""']
    playbook: network

  - name: built-in-conntrack
    match: ['alertname=~"HostConntrackLimit|NodeHighNumberConntrackEntriesUsed"']
    playbook: conntrack

  - name: built-in-raid
    match: ['alertname=~"Host(SoftwareRaid(InsufficientDrives|DiskFailure)|RaidDiskFailure)|NodeRAID(Degraded|DiskFailure)"']
    playbook: raid

  - name: built-in-hardware
    match: ['alertname=~"Host(PhysicalComponentTooHot|NodeOvertemperatureAlarm|Edac(C|Unc)orrectableErrorsDetected)"']
    playbook: hardware

  - name: built-in-clock
    match: ['alertname=~"HostClockSkew|NodeClockSkewDetected|(Host|Node)ClockNotSynchronising"']
    playbook: clock

  - name: built-in-exporter-down
    match:
      - alertname=~"(Target|Instance|Node|Host|[A-Za-z]*Exporter)Down|PrometheusTargetMissing|NodeTextFileCollectorScrapeError"
    playbook: exporter-down

  - name: built-in-certificate
    match: ['alertname=~"BlackboxSslCertificate(WillExpire(Very)?Soon|Expired)"']
    playbook: certificate

  - name: built-in-http-probe
    match: ['alertname=~"Blackbox(ProbeFailed|SlowProbe|ProbeHttpFailure|ProbeSlowHttp)"']
    playbook: http-probe

  - name: built-in-nginx
    match: ['alertname=~"Nginx.*"']
    playbook: nginx

  - name: built-in-postgres
    match: ['alertname=~"Postgres.*"']
    playbook: postgres

  - name: built-in-mysql
    match: ['alertname=~"(Mysql|MySQL|Maria).*"']
    playbook: mysql

  - name: built-in-redis
    match: ['alertname=~"Redis.*"']
    playbook: redis

  - name: built-in-container
    match: ['alertname=~"Container[A-Z].*"', 'name!=""']
    playbook: container

  - name: built-in-jvm
    match: ['alertname=~"Jvm.*"']
    playbook: jvm

  - name: built-in-kubelet
    match: ['alertname=~"(Kube(rnetes)?Node|Kubelet).*"']
    playbook: kubelet

  - name: built-in-host
    match: []
    playbook: host
