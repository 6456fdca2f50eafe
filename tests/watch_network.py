"""Runs a command in the fresh network namespace that this was started in, and prints what it did there."""

import json
import subprocess
import sys
import time
from pathlib import Path

import psutil

assert set(psutil.net_if_stats()) <= {"lo", "tunl0", "sit0", "ip6tnl0", "gre0", "gretap0", "erspan0"}, (
    "not a fresh namespace"
)
for setup in ("link set lo up", "link add lan type bridge", "address add 10.77.0.9/32 dev lan", "link set lan up"):
    subprocess.run(["ip", *setup.split()], check=True)

process, listening = subprocess.Popen(sys.argv[1:], stdout=sys.stderr), set()
while process.poll() is None:
    listening |= {one.laddr.ip for one in psutil.net_connections("tcp") if one.status == psutil.CONN_LISTEN}
    time.sleep(0.1)
# The kernel counts every packet or connection, of any process, that it had no route for. Name look-ups are among them.
counters = dict(zip(*(line.split() for line in Path("/proc/net/snmp").read_text().splitlines()[:2]), strict=True))
print(
    json.dumps(
        {
            "status": process.returncode,
            "listening": sorted(listening),
            "attempts_to_leave": int(counters["OutNoRoutes"]),
        }
    )
)
