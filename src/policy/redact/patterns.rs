//! The forms of secret that fit on one line.

use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex, RegexSet};

use super::MARK;
use crate::text::fixed_regex;

pub const SECRET_NAME: &str = concat!(
    "(?i-u:(?:pass(?:word|wd|phrase)|(?:[_.-]|\\b)(?:pass|psk)|[_.-]pwd|secret|token|credentials?|",
    "(?:api|access|secret|private|account|license|encryption|signing|auth|master|client|shared|app)[_-]?key)",
    "(?:[_-]?(?:key|base|data|value|hash))?)",
);

/// What follows `password:` or `TOKEN=` and is no secret: a switch, or the name of a variable that holds one.
static NOT_A_SECRET: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(
        r"^(?:(?i-u:yes|no|true|false|null|none|expired|invalid|missing|required|is|not|was|must)[).,:]?|[|>]-?|\$[{(A-Z].*)$",
    )
});
/// Names that only look like a secret's.
static HARMLESS_NAME: LazyLock<Regex> = LazyLock::new(|| {
    fixed_regex(
        r#"(?:(?:proxy|fastcgi|uwsgi|grpc)_pass|[Pp]ullSecret|_(?:FILE|PATH|DIR|TTL|URL|ID|NAME))["']?[ \t]*[:= ][ \t]*["']?$"#,
    )
});

/// In each, the first group that matched is the secret; without one, the whole match is. None crosses a line.
fn sources() -> Vec<String> {
    let value = r#"(?:"((?:[^"\\\n]|\\.)+)"|'([^'\n]+)'|\\"([^"\n]+?)\\"|([^[:space:]"'&,;{\[$\\=][^[:space:]&]*))"#;
    // Any other bare value runs on to the next space, which would take JSON's punctuation with it.
    let json_scalar = r#"":[ ]?(-?[0-9][0-9.]*|null|true|false)(?:,[ ]?"|,\r?$|\})"#;
    let start = r"(?-u:\b)";
    let variable = "(?:[A-Z0-9]+_)*(?:PASSWORD|PASSWD|PASS|SECRET|TOKEN|[A-Z0-9]+_KEY)(?:_[A-Z0-9]+)*";
    vec![
        // By name
        format!(r#"(?:{start}{variable}=|(?:SetEnv|setenv|_param|ENV) {variable} |\(["']{variable}["'], ?)(?:"([^"\n]+)"|'([^'\n]+)'|([^[:space:]"'\[][^[:space:]]*))"#),
        format!(r#"{SECRET_NAME}" value="([^"\n]+)""#),
        r"stats auth [^[:space:]:]+:([^[:space:]]+)|jdbc:oracle:[a-z]+:[A-Za-z0-9_]+/([^[:space:]@]+)@".into(),
        format!(r#"(?m){SECRET_NAME}(?:{json_scalar}|\\?["']?[ \t]*(?:=>|[:=])[ \t]*{value})"#),
        format!(r#"{SECRET_NAME}\\?",[ ]?\\?"value\\?":[ ]?{value}"#),
        format!(r"{SECRET_NAME}>([^<\n]+)</"),
        format!(
            r"(?i-u:--[a-z-]*(?:password|pass|secret|token|api-?key)|(?:require|master|auth_)(?:pass|auth))[ \t]+{value}"
        ),
        format!(
            r"(?m)^[ \t]*(?:password|bindpw)[ \t]+([^[:space:]=:]+)[ \t\r]*$|{start}login [^[:space:]]+ password ([^[:space:]]+)"
        ),
        r"(?i-u:password|identified (?:with [a-z0-9_]+ )?by) '([^'\n]+)'".into(),
        r#"(?i-u:;[ ]?pwd)=([^;/"'\n][^;"'\n]*)|"auth":[ ]?"([^"\n]{8,})""#.into(),
        // HTTP
        r#"(?i-u:authorization)(?:\\?["']?[ \t]*[:=][ \t]*\[?| )\\?["']?(?:(?i-u:basic|bearer|token|digest|negotiate|apikey|aws4-hmac-sha256) ([^\n"'\\]{6,})|([A-Za-z0-9._~+/=-]{20,}))"#.into(),
        format!(r"{start}[Bb]earer ([A-Za-z0-9._~+/=-]{{16,}})"),
        r#"(?i-u:cookie)\\?["']?[ \t]*[:=][ \t]*\[?\\?["']?([^\n"'=]+=(?:"[^"\n]*"|[^\n"';]*)(?:;[^\n"'=]+(?:=(?:"[^"\n]*"|[^\n"';]*))?)*)"#.into(),
        r#"(?i-u:[?&](?:sig|signature|x-amz-signature|key)|jsessionid|phpsessid|sessionid)=([^[:space:]&;"']{8,})"#
            .into(),
        // Connection strings and command lines
        r"://[^[:space:]:/@]*:([^[:space:]/]+)@|[A-Za-z0-9_]:([^[:space:]:]+)@(?:tcp|unix)\(".into(),
        r"://([A-Za-z0-9_-]{20,})@|(?:postgres(?:ql)?|mysql|rediss?|amqps?|mongodb(?:\+srv)?)://[^[:space:]:/@]*:([^[:space:]@]+)@".into(),
        format!(r"{start}sk-(?:proj-|ant-|svcacct-|or-)?[a-z0-9-]{{0,8}}[A-Za-z0-9_]{{20}}[A-Za-z0-9_-]*|{start}sk-(?:proj|ant)-[A-Za-z0-9_-]{{30,}}"),
        format!(r"{start}(?:mysql[a-z]*|mariadb[a-z-]*) (?:[^\n|;&]* )?-p{value}"),
        format!(
            r"{start}(?:(?:redis|valkey)-cli (?:[^\n|;&]* )?(?:-a|--pass)|sshpass -p|mongo[a-z]* (?:[^\n|;&]* )?-p) {value}"
        ),
        format!(r#"{start}curl (?:[^\n|;&]* )?(?:-[a-zA-Z]*u|--user)[ =]?["']?[^[:space:]:]+:([^[:space:]"']+)"#),
        // By form
        r"\$(?:1|2[abxy]|5|6|y|apr1|argon2id?)\$[A-Za-z0-9./$=,+]{16,}".into(),
        format!(r"{start}eyJ[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_-]{{8,}}\.[A-Za-z0-9_-]*"),
        format!(r"{start}(?:AKIA|ASIA)[A-Z0-9]{{16}}{start}"),
        format!(
            r"{start}(?:gh[pousr]_|github_pat_|glpat-|glsa_|xox[abeprs]-|xapp-|[rs]k_(?:live|test)_|whsec_|AIza|ya29\.|hv[sb]\.|npm_|pypi-|hf_|dop_v1_|SG\.|AGE-SECRET-KEY-)[A-Za-z0-9_-]{{20}}[A-Za-z0-9_.-]*"
        ),
        r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([A-Za-z0-9/_-]+)|/bot([0-9]+:[A-Za-z0-9_-]{30,})"
            .into(),
        // "-----BEGIN" in base64, as in a kubeconfig
        r"LS0tLS1CRUdJTi[A-Za-z0-9+/=]{20,}".into(),
    ]
}

/// One pass says which patterns are worth running, and each is compiled only once it is.
static PATTERNS: LazyLock<(RegexSet, Vec<OnceLock<Regex>>)> = LazyLock::new(|| {
    let set = RegexSet::new(sources()).expect("the patterns in the source are valid");
    let each = set.patterns().iter().map(|_| OnceLock::new()).collect();
    (set, each)
});

pub fn matching(text: &str) -> Vec<&'static Regex> {
    let (set, each) = &*PATTERNS;
    if !set.is_match(text) {
        return Vec::new();
    }
    set.matches(text).iter().map(|index| each[index].get_or_init(|| fixed_regex(&set.patterns()[index]))).collect()
}

pub fn names_a_secret(name: &str) -> bool {
    static NAME: LazyLock<Regex> = LazyLock::new(|| fixed_regex(&format!("{SECRET_NAME}$")));
    NAME.is_match(name)
}

/// The match in `text`, with its secret replaced.
pub fn blank_secret(found: &Captures, text: &str) -> String {
    let whole = found.get_match();
    let secret = found.iter().skip(1).flatten().next().unwrap_or(whole);
    let before = &text[text.floor_char_boundary(secret.start().saturating_sub(80))..secret.start()];
    let before = before.rsplit('\n').next().unwrap_or_default();
    // In "failed to refresh token: connection refused", the next word is the diagnosis.
    let in_a_sentence = before.strip_suffix(' ').is_some_and(|lead| lead.trim_start_matches([' ', '-']).contains(' '))
        && secret.as_str().bytes().all(|byte| byte.is_ascii_alphabetic())
        && text[secret.end()..].strip_prefix(' ').is_some_and(|rest| rest.starts_with(char::is_alphabetic))
        && before.ends_with(": ");
    if in_a_sentence || NOT_A_SECRET.is_match(secret.as_str()) || HARMLESS_NAME.is_match(before) {
        return whole.as_str().into();
    }
    let quote = if before.trim_end().ends_with("\":") && secret.as_str().parse::<f64>().is_ok() { "\"" } else { "" };
    format!("{}{quote}{MARK}{quote}{}", &text[whole.start()..secret.start()], &text[secret.end()..whole.end()])
}
