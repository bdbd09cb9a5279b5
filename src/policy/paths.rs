//! Which files hold credentials, and whether a name, a glob or a recursive read could reach one.

use std::sync::LazyLock;

use regex::Regex;
use serde::Deserialize;

use super::{
    Mistake, Verdict,
    argument::{Argument, Shape},
};
use crate::text::fixed_regex;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct PathLists {
    /// Matched against the end of a path, so that `/host/etc/shadow` counts. A closing `/` covers a whole folder.
    credentials: Vec<String>,
    /// File names that are public even in a folder of credentials.
    public: Vec<String>,
    /// Matched like `credentials`. They may hold a secret, or never end, so a person decides.
    doubtful: Vec<String>,
    /// Words in a URL's path or query that suggest an action, or secrets.
    doubtful_in_urls: Vec<String>,
    /// Folders that hold no credentials, where globs and recursive reads are safe.
    open: Vec<String>,
    /// Folders whose loss destroys the system.
    system: Vec<String>,
    disks: Vec<String>,
}

/// They look like one, and are harmless.
const NO_DEVICES: [&str; 2] = ["/dev/null", "/proc/net/dev"];

#[derive(Clone, Default)]
pub struct Paths {
    credentials: Vec<Pattern>,
    public: Vec<String>,
    doubtful: Vec<Pattern>,
    doubtful_in_urls: Vec<String>,
    open: Vec<Pattern>,
    system: Vec<Vec<String>>,
    disks: Vec<Vec<String>>,
    /// Credentials known by their full path, with all under them. No open folder excuses a read that could reach one.
    own: Vec<Vec<String>>,
}

#[derive(Clone)]
struct Pattern {
    segments: Vec<String>,
    whole_folder: bool,
    /// A glob is taken to reach it only from the root.
    rooted: bool,
}

/// Whether a name fits a pattern: for certain, or possibly.
type Fits<'a> = &'a dyn Fn(&str, &str) -> bool;

impl Pattern {
    fn new(text: &str) -> Self {
        Self { segments: segments(text), whole_folder: text.ends_with('/'), rooted: text.starts_with('/') }
    }

    fn covers(&self, path: &[String], fits: Fits) -> bool {
        let starts = 0..(path.len() + 1).saturating_sub(self.segments.len());
        starts
            .rev()
            .take(if self.whole_folder { usize::MAX } else { 1 })
            .any(|start| begins(&path[start..], &self.segments, if self.rooted && start > 0 { &is } else { fits }))
    }
}

impl PathLists {
    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let unusable = |text: &String| {
            text.trim_matches('/').is_empty()
                || text.starts_with('~')
                || text.contains("**")
                || text.contains(['[', '{'])
        };
        let lists = [
            ("credentials", &self.credentials),
            ("doubtful", &self.doubtful),
            ("public", &self.public),
            ("open", &self.open),
        ];
        let entries = lists
            .into_iter()
            .flat_map(|(list, entries)| entries.iter().enumerate().map(move |(index, text)| (list, index, text)));
        let mistake = |(list, index, text)| Mistake {
            at: format!("paths.{list}[{index}]"),
            message: format!("`{text}` is not a full path or the end of one, with at most `*` and `?` as wildcards"),
        };
        entries.filter(|(_, _, text)| unusable(text)).map(mistake).collect()
    }
}

impl Paths {
    pub fn add(&mut self, lists: &PathLists) {
        let (full_paths, endings): (Vec<_>, Vec<_>) = lists.credentials.iter().partition(|text| text.starts_with('/'));
        self.credentials.extend(endings.into_iter().map(|text| Pattern::new(text)));
        full_paths.into_iter().for_each(|path| self.protect(path));
        self.doubtful.extend(lists.doubtful.iter().map(|text| Pattern::new(text)));
        self.doubtful_in_urls.extend(lists.doubtful_in_urls.iter().map(|word| word.to_lowercase()));
        self.public.extend(lists.public.iter().cloned());
        self.open.extend(lists.open.iter().map(|text| Pattern::new(text)));
        self.system.extend(lists.system.iter().map(|text| segments(text)));
        self.disks.extend(lists.disks.iter().map(|text| segments(text)));
    }

    pub fn protect(&mut self, path: &str) {
        self.own.push(segments(path));
    }

    pub fn is_credential(&self, text: &str) -> bool {
        static BACKUP_ENDING: LazyLock<Regex> = LazyLock::new(|| {
            fixed_regex(r"(?:~|[.-](?:bak|old|orig|save|backup|prev|tmp|swp|rpmsave|rpmnew|dpkg-[a-z]+|[0-9]+))+$")
        });
        [text, &BACKUP_ENDING.replace(text, "")].into_iter().map(segments).any(|path| {
            let public = self.is_public(&path);
            self.is_own(&path, &is) || (!public && self.credentials.iter().any(|pattern| pattern.covers(&path, &is)))
        })
    }

    fn is_public(&self, path: &[String]) -> bool {
        path.last().is_some_and(|name| self.public.iter().any(|pattern| is(name, pattern)))
    }

    fn is_own(&self, path: &[String], fits: Fits) -> bool {
        self.own.iter().any(|own| (0..path.len()).any(|start| begins(&path[start..], own, fits)))
    }

    /// The verdict on showing what is in `file`.
    pub fn reading(&self, file: &Argument) -> Verdict {
        let text = &file.text;
        if self.is_credential(text) {
            return Verdict::deny(format!("`{text}` holds credentials"));
        }
        let path = segments(text);
        let fits: Fits = if file.shape == Shape::Literal { &is } else { &could_be };
        if text.split('/').any(|name| name.starts_with('.') && name != "." && fits(name, "..")) {
            return Verdict::ask(format!("`{text}` climbs through `..`, so where it leads is not certain"));
        }
        if text.strip_prefix('~').is_some_and(|rest| !rest.is_empty() && !rest.starts_with('/')) {
            return Verdict::ask(format!("where `{text}` leads is not certain; write the full path"));
        }
        if file.shape != Shape::Literal && text.contains("**") {
            return self.reading_all(text.split("**").next().unwrap_or_default(), text);
        }
        let public = self.is_public(&path);
        let open = self.is_open(text) && file.shape != Shape::Literal;
        if self.is_own(&path, fits)
            || (!open && !public && self.credentials.iter().any(|pattern| pattern.covers(&path, fits)))
        {
            Verdict::ask(format!("`{text}` could match a file of credentials; name the files, or their ending"))
        } else if !open
            && !NO_DEVICES.contains(&text.as_str())
            && self.doubtful.iter().any(|pattern| pattern.covers(&path, fits))
        {
            Verdict::ask(format!("`{text}` may lead to a device or to secrets"))
        } else {
            Verdict::allow()
        }
    }

    /// The verdict on showing what is in every file under `folder`.
    pub fn reading_tree(&self, folder: &Argument) -> Verdict {
        self.reading(folder).and(self.reading_all(&folder.text, &folder.text))
    }

    fn reading_all(&self, folder: &str, shown: &str) -> Verdict {
        let path = segments(folder);
        let holds_own = self.own.iter().any(|own| path.iter().zip(own).all(|(name, own)| could_be(name, own)));
        if self.is_open(folder) && !holds_own {
            Verdict::allow()
        } else {
            Verdict::ask(format!(
                "reading everything under `{shown}` could reach credentials; name the files, or their ending"
            ))
        }
    }

    pub fn is_log(&self, text: &str) -> bool {
        segments(text)
            .iter()
            .any(|name| ["log", "logs"].contains(&name.as_str()) || name.contains(".log") || name.ends_with(".out"))
    }

    fn is_open(&self, text: &str) -> bool {
        let path = segments(text);
        let holds =
            |open: &Pattern| if open.rooted { begins(&path, &open.segments, &is) } else { open.covers(&path, &is) };
        text.starts_with('/') && self.open.iter().any(holds)
    }

    pub fn doubtful_word_in_url(&self, path: &str) -> Option<String> {
        // An escape or a brace could spell any word.
        let spelled = path.split('?').next().is_some_and(|path| path.contains(['%', '{', '[']));
        let mut words = path.split(|c: char| !c.is_ascii_alphanumeric()).map(str::to_lowercase);
        spelled.then(|| path.into()).or_else(|| words.find(|word| self.doubtful_in_urls.contains(word)))
    }

    /// A system folder itself, or everything in it.
    pub fn is_system_tree(&self, text: &str) -> bool {
        let mut path = segments(text);
        while path.pop_if(|name| ["*", ".*"].contains(&name.as_str())).is_some() {}
        text.starts_with('/')
            && self.system.iter().any(|system| system.len() == path.len() && begins(&path, system, &is))
    }

    pub fn is_disk(&self, text: &str) -> bool {
        text.starts_with('/') && self.disks.iter().any(|disk| begins(&segments(text), disk, &is))
    }
}

/// The names in a path, with `.` and `..` worked out as far as the text allows.
fn segments(text: &str) -> Vec<String> {
    let mut path = Vec::new();
    for name in text.split('/').filter(|name| !name.is_empty() && *name != ".") {
        if name == ".." {
            path.pop();
        } else {
            path.push(name.to_owned());
        }
    }
    path
}

fn begins(path: &[String], start: &[String], fits: Fits) -> bool {
    path.len() >= start.len() && path.iter().zip(start).all(|(name, pattern)| fits(name, pattern))
}

/// Whether `name`, taken letter for letter, fits `pattern`. So `*.key` is certainly a key, and `*` is not.
fn is(name: &str, pattern: &str) -> bool {
    if pattern.contains(['*', '?']) {
        overlap(name.replace(['*', '?'], "\0").as_bytes(), pattern.as_bytes())
    } else {
        name == pattern
    }
}

/// Whether the shell could expand `glob` to a name that fits `pattern`.
fn could_be(glob: &str, pattern: &str) -> bool {
    static PLAIN_SET: LazyLock<Regex> = LazyLock::new(|| fixed_regex(r"\[(?:[0-9A-Za-z](?:-[0-9A-Za-z])?)+\]"));
    if glob.starts_with("[0-9]") && !pattern.starts_with(|c: char| c.is_ascii_digit() || "*?".contains(c)) {
        return false;
    }
    // Otherwise `*.log` could be any name that ends in a wildcard.
    if pattern.ends_with('*') && !pattern.contains('.') && glob.starts_with('*') && glob.contains(['.', '-']) {
        return false;
    }
    let glob = PLAIN_SET.replace_all(glob, "?");
    // Any other set is taken to match everything. A wildcard never matches a leading dot.
    glob.contains('[')
        || (!(pattern.starts_with('.') && glob.starts_with(['*', '?'])) && overlap(glob.as_bytes(), pattern.as_bytes()))
}

/// Whether some name matches both globs.
fn overlap(a: &[u8], b: &[u8]) -> bool {
    // `below[j]` answers for `a[i + 1..]` and `b[j..]`, and `row[j]` for `a[i..]`.
    let mut below = vec![false; b.len() + 1];
    for i in (0..=a.len()).rev() {
        let mut row = vec![false; b.len() + 1];
        for j in (0..=b.len()).rev() {
            row[j] = match (a.get(i), b.get(j)) {
                (None, None) => true,
                (Some(b'*'), other) => below[j] || (other.is_some() && row[j + 1]),
                (other, Some(b'*')) => row[j + 1] || (other.is_some() && below[j]),
                (Some(x), Some(y)) => (x == y || *x == b'?' || *y == b'?') && below[j + 1],
                (None, Some(_)) | (Some(_), None) => false,
            };
        }
        below = row;
    }
    below[0]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_glob_could_be_what_it_can_match() {
        for (glob, pattern) in
            [("sha*", "shadow"), ("*", "*.key"), ("s[a-z]adow", "shadow"), ("[!x]*", ".ssh"), (".*", "..")]
        {
            assert!(could_be(glob, pattern), "{glob} {pattern}");
        }
        for (glob, pattern) in [("*.log", "*.key"), ("*", ".ssh"), ("[0-9]*", "secrets"), ("sh?", "shadow")] {
            assert!(!could_be(glob, pattern), "{glob} {pattern}");
        }
    }
}
