"""What the guest does while HyperCrypt is measured: nginx, and Debian programs in place of SPEC."""

from coldbench.emu.guest import GuestFile, GuestSpec

_NGINX = """daemon on;
user root;
pid /run/nginx.pid;
error_log /var/log/nginx.log;
events {}
http {
    access_log /var/log/access.log;
    server { listen 127.0.0.1:80; root /usr/share/nginx/html; }
}
"""

SPEC = GuestSpec(
    packages=("nginx", "apache2-utils", "sqlite3"),
    files=(GuestFile("/etc/bench-nginx.conf", _NGINX.encode()),),
)

START_NGINX = """set -e
ip link set lo up
mkdir -p /var/lib/nginx /var/log/nginx
nginx -c /etc/bench-nginx.conf
"""


def requests(count: int) -> str:
    """ApacheBench, with a new connection for each request, as the paper's httperf made them."""
    return f"""set -e
ab -q -n {count} http://127.0.0.1/ > /tmp/ab
grep -q '^Failed requests: *0$' /tmp/ab
if grep Non-2xx /tmp/ab; then exit 1; fi
"""


# 20,000 lines of 300 bytes with scattered keys: 6 MB, half as much again as the default window.
MAKE_INPUT = """awk 'BEGIN { pad = sprintf("%290s", "")
    for (i = 0; i < 20000; i++) printf "%08d %s\\n", i * 7919 % 20011, pad }' > /tmp/lines"""

PROGRAMS = {
    "gzip": "gzip -c /bin/busybox | md5sum",
    "sort": "sort /tmp/lines | md5sum",
    "awk": "awk '{ line[$1] = $0 } END { for (key in line) n += length(line[key]); print n }'"
    " /tmp/lines",
    "md5sum": "md5sum /tmp/lines /tmp/lines /tmp/lines /tmp/lines /tmp/lines /tmp/lines",
    "shell": "for i in $(seq 12); do ls -l /bin | grep -c a; done",
    "sqlite": """sqlite3 :memory: 'create table t(k integer primary key, v);
        with recursive n(i) as (select 1 union all select i + 1 from n where i < 8000)
        insert into t select i * 7919 % 8009, zeroblob(600) from n;
        select sum(length(b.v)) from t a join t b on b.k = a.k * 31 % 8009'""",
    "tar": "tar c /usr/lib/x86_64-linux-gnu/gconv /usr/share/keymaps 2> /dev/null | wc -c",
}

HELD_OUT = {
    "bzip2": "head -c 150000 /bin/busybox | bzip2 | bzip2 -d | md5sum",
    "grep": "grep -rl Copyright /usr/share/keymaps /usr/share/consolefonts /etc | wc -l",
    "openssl": "for i in 1 2 3; do openssl genpkey -algorithm ed25519 | openssl pkey -noout; done",
}
"""Programs that played no part in choosing the default policy or its constants."""
