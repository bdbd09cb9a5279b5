//! Words that engineers use for one another.

use std::{collections::HashMap, sync::LazyLock};

use super::terms::{Term, hashed, stem};

/// One concept to a line.
const CONCEPTS: &str = "\
disk filesystem fs partition volume storage mount drive pvc pv 磁盘 硬盘 分区
full fill exhausted exhaust depleted saturated maxed enospc 写满 占满 耗尽 打满 用完 满
space capacity 空间
memory ram mem rss heap 内存
oom oomkilled outofmemory outofmemoryerror
cpu processor core 处理器
load busy pegged hot spinning 负载
slow sluggish latency laggy delay lag crawl p99 p95 behind 延迟 缓慢 变慢 慢
timeout timed hang hung stuck stall frozen freeze wedged unresponsive blocked 超时 卡住 卡死 阻塞
crash die dead died exit panic abort segfault crashloop crashloopbackoff 崩溃 挂了 退出
restart reboot bounce respawn 重启
down outage unavailable unreachable offline 宕机 不可
fail error broken broke 失败 报错 错误
refuse reject deny denied forbidden unauthorized 401 403 拒绝
permission ownership owner chmod chown privilege rbac 权限
certificate cert tls ssl x509 https 证书
expire lapse 过期 到期
renew rotate 续期 轮换
dns resolve lookup resolver nameserver nxdomain coredns 域名 解析
database db postgres postgresql pg mysql mariadb sql 数据
replica standby secondary follower slave replication 从库 副本 复制 主从
primary master leader 主库
connection conn socket 连接
log journal syslog logfile journald 日志
config configuration conf setting configmap 配置
deploy rollout release ship upgrade bump 发布 部署 上线 升级
rollback revert undo 回滚
job cron cronjob batch timer scheduled 任务 定时
nightly overnight night midnight 夜间 凌晨 每晚
backup dump snapshot 备份
queue backlog piling pile 队列 积压 堆积
cache 缓存
lock deadlock 锁
leak creep grow climb rise balloon swell 泄漏 增长 上涨
spike surge burst jump flood 飙升 激增
delete remove purge prune clean wipe 删除 清理
secret password credential token key 密码 密钥 凭证
auth login authentication signin 登录 认证
clock time ntp chrony skew drift 时钟 时间
network nic interface link 网络 网卡
drop loss lose lost 丢包 丢失
firewall iptables nftables networkpolicy 防火
proxy ingress gateway balancer lb 代理 网关
upstream backend 上游 后端
5xx 500 502 503 504
limit quota cap ceiling max maximum 限制 上限 配额
throttle 429 ratelimit 限流
descriptor fd nofile ulimit handle 句柄
probe healthcheck health readiness liveness ready 探针 健康
pending unschedulable scheduler schedule 调度
image registry pull imagepullbackoff errimagepull tag 镜像
pod container 容器
scale autoscaler hpa autoscale 扩容
evict eviction drain 驱逐
mail email smtp postfix 邮件
missing absent gone vanish disappear 缺失 缺少
stale old outdated leftover 残留
gc garbage
big huge large giant oversized massive 过大
start startup boot launch 启动
metric scrape exporter prometheus 指标 监控
path location folder directory dir 目录 路径
env environment variable 变量";

/// Those that a stemmed word stands for.
pub fn of(word: &str) -> impl Iterator<Item = Term> {
    static BY_WORD: LazyLock<HashMap<String, Vec<Term>>> = LazyLock::new(|| {
        let mut by_word = HashMap::<_, Vec<_>>::new();
        for line in CONCEPTS.lines() {
            line.split(' ').for_each(|word| by_word.entry(stem(word)).or_default().push(hashed(line)));
        }
        by_word
    });
    BY_WORD.get(word).into_iter().flatten().copied()
}
