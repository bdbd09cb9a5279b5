# Package managers, and git.
patterns:
  # apt reads a word such as `no` or `0` after a switch as its value, which would turn `-s` off.
  APT_PACKAGE: >-
    (?x) ([abceg-mp-vx-z] | n[a-np-z0-9] | no[a-z] | o[a-eg-z] | f[b-z] | fa[a-km-z] | w[a-hj-z] | wi[a-su-z]
    | d[a-hj-z] | di[a-rt-z]) [\w.+:=~*-]*
  # Neither a URL nor a macro, which can run a command.
  RPM_PACKAGE: '[\w*/][\w.+*?/()@-]*(:[0-9][\w.+-]*)?'
  RPM_FORMAT: '([^%]|%-?[0-9]*\{\w+(:(date|day|humansi|humaniec|pgpsig|perms))?\})*'
  COMMIT: '((ORIG_)?HEAD|@|[0-9a-f]{7,40}|(origin|upstream)/[\w/-]+|main|master|v[0-9][\w.-]*)(@\{\w+\})?[~^0-9]*'
  RANGE: '[\w@][\w./~^@{}-]*[\w~^}]\.\.\.?([\w@][\w./~^@{}-]*)?'
  DIFF_OPTION: '--|--(cached|staged|no-color|no-ext-diff|color=never|unified=[0-9]+)|-w|-U[0-9]+'

programs:
  - name: dpkg
    style: words
    options: --no-pager
    reads:
      - -l|--list|-L|--listfiles|-s|--status|-S|--search|-p|--print-avail|-V|--verify|-C|--audit TEXT...
      - --get-selections|--print-architecture|--print-foreign-architectures|--compare-versions|--version TEXT...
    allow: [dpkg -l 'linux-image*', dpkg -S /usr/bin/curl]
    ask: [dpkg -i shop.deb, dpkg --configure -a]

  - name: dpkg-query
    options: -l|--list -L|--listfiles -s|--status -S|--search -W|--show -f|--showformat=TEXT --no-pager
    reads: [TEXT...]
    allow: ["dpkg-query -Wf '${Installed-Size} ${Package}\\n'"]

  - name: apt apt-cache
    options: >-
      -i|--installed --upgradable|--upgradeable --manual-installed -a|--all-versions -n|--names-only --full --recurse
      -q|--quiet -v|--version
    reads: ["", list|show|showpkg|showsrc|policy|madison|search|depends|rdepends|pkgnames|stats|unmet TEXT...]
    allow: [apt list --upgradable, apt-cache policy nginx]
    ask: [apt update, apt install nginx, apt-cache gencaches]

  - name: apt apt-get
    options: -y|--yes -q|--quiet -V -u -f|--fix-broken --purge --only-upgrade --no-install-recommends --with-new-pkgs
    reads:
      - -s install|remove|purge|upgrade|dist-upgrade|full-upgrade|autoremove|check APT_PACKAGE...
      - >-
        --simulate|--dry-run|--just-print|--no-act[=true]
        install|remove|purge|upgrade|dist-upgrade|full-upgrade|autoremove|check APT_PACKAGE...
    allow: [apt-get -s upgrade, apt autoremove --purge --dry-run, apt-get install -s nginx]
    ask: [apt-get upgrade, apt-get install -s no nginx, apt-get -s --simulate=false upgrade]

  - name: apt-mark
    reads: [showhold|showmanual|showauto TEXT...]
    allow: [apt-mark showhold]
    ask: [apt-mark hold nginx]

  - name: rpm
    options: >-
      -a|--all -f|--file -i|--info -l|--list -c|--configfiles -d|--docfiles -R|--requires -v --provides --whatprovides
      --whatrequires --changelog --scripts --last --quiet --qf|--queryformat=RPM_FORMAT
    reads: [-q|--query RPM_PACKAGE..., --version]
    allow: [rpm -qa --last, rpm -qf /usr/bin/curl, "rpm -qa --qf '%{SIZE} %{NAME}\\n'"]
    ask: [rpm -e nginx, rpm -i shop.rpm, rpm -q --pipe sh bash, "rpm -q --qf '%{NAME:expand}' bash", "rpm -E '%(id)'"]

  - name: rpm
    options: -a|--all -f|--file -v --noscripts --nodeps
    reads: [-V|--verify RPM_PACKAGE...]
    allow: [rpm -V openssh-server]

  - name: dnf yum
    options: >-
      -q|--quiet -v|--verbose -C|--cacheonly --installed --available --updates --upgrades --all --enabled --disabled
      --security --showduplicates
    reads:
      - list|info|search|provides|whatprovides|deplist|repolist|repoinfo|repoquery RPM_PACKAGE...
      - check-update|check-upgrade|updateinfo|check RPM_PACKAGE...
      - history|versionlock
      - history|module|group|versionlock list|info RPM_PACKAGE...
      - {usage: needs-restarting, options: -r|--reboothint -s|--services}
      - --version
    allow: [yum list installed, dnf check-update --security, dnf history info 12]
    ask: [dnf history undo 12, yum clean all, dnf list --setopt=pluginpath=/tmp]

  - name: needs-restarting
    options: -r|--reboothint -s|--services -u|--useronly
    reads: [""]
    allow: [needs-restarting -r]

  - name: zypper
    options: -q|--quiet -n|--non-interactive --no-refresh
    reads:
      - usage: search|se|info|if|list-updates|lu|list-patches|lp|patch-check|packages|pa|locks|ll RPM_PACKAGE...
        options: -i|--installed-only -s|--details -a|--all
      - {usage: repos|lr|ps, options: -d -u -s}
    allow: [zypper se -i nginx, zypper ps -s]
    ask: [zypper up]

  - name: apk
    options: -v|--verbose -q|--quiet
    reads:
      - {usage: info TEXT..., options: -a|--all -e|--installed -L|--contents -W|--who-owns -s|--size -R -r}
      - {usage: list TEXT..., options: -I|--installed -u|--upgradable -a|--available}
      - {usage: version TEXT..., options: -l=TEXT}
      - search|policy|stats TEXT...
    allow: [apk info -v, apk list --installed]
    ask: [apk add curl]

  - name: pacman
    options: -i -l -o -s -e -d -t -m -n -q -u -k
    reads: [-Q|--query TEXT...]
    allow: [pacman -Qi nginx]
    ask: [pacman -Syu]

  - name: snap
    options: --all --abs-time -n=NUMBER
    reads: [list|services|changes|change|tasks|connections|logs|info|version TEXT...]
    allow: [snap list --all]
    ask: [snap refresh, snap logs -f lxd]

  - name: update-alternatives alternatives
    reads: [--display|--query|--list TEXT?, --get-selections]
    allow: [update-alternatives --display java]
    ask: [update-alternatives --config java]

  - name: pip pip3
    options: -v|--verbose --disable-pip-version-check --no-color
    reads:
      - {usage: list|freeze|check, options: --format=TEXT --user -l|--local --all -o|--outdated --not-required}
      - {usage: show TEXT..., options: -f|--files}
      - cache dir|info
      - -V|--version
    allow: [pip list, pip3 show requests]
    ask: [pip install requests, pip list --log /etc/hosts, pip config list]

  - name: npm
    options: -g|--global -a|--all --json --depth=NUMBER --omit=TEXT --prod|--production
    reads: [ls|list TEXT..., root|prefix, -v|--version]
    allow: [npm ls -g --depth=0]
    ask: [npm install, npm version patch]

  - name: gem
    options: -l|--local -a|--all -d|--details -i|--installed -e|--exact
    reads: [list TEXT..., -v|--version]
    allow: [gem list rails]
    ask: [gem cleanup]

  - name: ldconfig
    reads: [-p|--print-cache]
    allow: [ldconfig -p]
    ask: [ldconfig]

  # After the subcommand -C means something else. Its value is a full path, which is no valid name for a branch.
  - name: git
    options: -C=FOLDER -P|--no-pager --no-optional-locks
    reads:
      - --version
      - usage: status PATH...
        options: -s|--short -b|--branch --porcelain[=TEXT] -u|--untracked-files[=TEXT] --ignored
      - usage: log|shortlog FILE...
        options: &git_log >-
          -NUMBER -n|--max-count=NUMBER --oneline --graph --all --decorate[=TEXT] --no-decorate --pretty[=TEXT]
          --format[=TEXT] --date=TEXT --since|--after=TEXT --until|--before=TEXT --author=TEXT --grep=TEXT -i --reverse
          --merges --no-merges --first-parent --follow --abbrev-commit --stat[=TEXT] --shortstat --numstat --name-only
          --name-status --summary -p|--patch -s|--no-patch --no-color --color[=TEXT] --no-ext-diff -U|--unified[=NUMBER]
      # Not `HEAD:FILE`, which prints any file.
      - {usage: show COMMIT|RANGE..., options: *git_log}
      - {usage: reflog show? COMMIT?, options: -NUMBER -n=NUMBER --date=TEXT --all}
      - usage: diff --stat|--shortstat|--numstat|--name-only|--name-status|--quiet PATH...
        options: --cached --staged --no-color --exit-code
      - usage: rev-parse TEXT...
        options: --short[=NUMBER] --abbrev-ref --verify --show-toplevel --git-dir --is-inside-work-tree -q|--quiet
      - {usage: rev-list TEXT..., options: --count --left-right -n|--max-count=NUMBER}
      - {usage: describe TEXT?, options: "--tags --always --long --all --exact-match --dirty[=TEXT] --abbrev[=NUMBER]"}
      - usage: branch
        options: -a|--all -r|--remotes -v|--verbose --list --show-current --no-color --sort=ANY --contains=TEXT
      - {usage: tag, options: -l|--list --sort=ANY --contains=TEXT --points-at=TEXT}
      - {usage: tag -l|--list TEXT..., options: --sort=ANY}
      - {usage: remote, options: -v|--verbose}
      - remote get-url TEXT
      - stash|worktree list
      - submodule status
      - {usage: ls-files PATH..., options: -m|--modified -o|--others -d|--deleted --exclude-standard}
      - {usage: count-objects, options: -v -H}
    forbids: [{usage: credential fill, because: it prints stored passwords}]
    allow: [git -C /srv/shop log --oneline -5, git status -sb, git show --stat HEAD, git diff --stat v1.2 v1.3]
    ask: [git pull, git branch hotfix, git -c core.pager=sh log, git log --output=/etc/hosts, git reflog expire]
    deny: ["git show HEAD:.env", git credential fill]

  # Given two paths, `git diff` compares any files or folders, so a second operand must follow a commit.
  - name: git
    options: -P|--no-pager --cached --staged --no-color --color[=TEXT] --no-ext-diff -w -U|--unified[=NUMBER]
    reads: [diff FILE?, diff COMMIT|RANGE FILE...]
    allow: [git diff, git diff HEAD~1 -- config/shop.yml]
    ask: [git diff /etc /tmp/empty, git diff -C /etc -C /tmp/empty]

  - name: git
    style: posix
    options: -C=FOLDER -P|--no-pager
    reads: [diff COMMIT|RANGE|DIFF_OPTION...]
    allow: [git -C /srv/shop diff HEAD~1 HEAD]
