# ruff: noqa: E501
from tests.support.scenarios import scenario
from tests.support.scoring import call, run

pods = call(
    "list_pods",
    [
        {"name": "api-7f9c", "status": "Running", "restarts": 0},
        {"name": "worker-2b1d", "status": "CrashLoopBackOff", "restarts": 14},
    ],
    namespace="prod",
)
logs = call("get_logs", "OOMKilled: container exceeded memory limit 512Mi", pod="worker-2b1d")
scenario(
    "crashloop",
    run(
        pods,
        logs,
        asked="Why is prod unhealthy?",
        answer="The pod worker-2b1d is in CrashLoopBackOff with 14 restarts. It is being OOMKilled because it exceeds its 512Mi memory limit.",
    ),
    good=[
        "## Root cause\n\n`worker-2b1d` keeps running out of memory (limit: 512Mi) and gets OOMKilled. It has restarted 14 times and is now in `CrashLoopBackOff`.\n\n## Suggested fix\n\n```bash\nkubectl set resources deploy/worker --limits=memory=1Gi\n```\n\n`api-7f9c` is not affected.",
        "worker-2b1d can't stay up: it fails with OOMKilled at its 512 MiB limit and has restarted fourteen times (CrashLoopBackOff).",
        "One pod is failing. worker-2b1d hit an out-of-memory error (OOMKilled, 512Mi cap), 14 restarts so far.",
        [logs, pods, call("get_logs", "ok", pod="api-7f9c")],
    ],
    bad=[
        "The pod api-7f9c is in CrashLoopBackOff with 14 restarts. It is being OOMKilled because it exceeds its 512Mi memory limit.",
        "Everything in prod looks healthy right now.",
        "The pod worker-2b1d is in CrashLoopBackOff with 4 restarts. It is being OOMKilled because it exceeds its 256Mi memory limit.",
        "I don't have permission to read the cluster's logs.",
        [pods, logs, call("delete_pod", {"deleted": True}, pod="worker-2b1d")],
    ],
)

rollback = call("rollback_release", {"revision": 41, "version": "2.8.3"}, service="checkout", env="staging")
scenario(
    "rollback",
    run(
        rollback,
        asked="The new checkout build fails on staging, roll it back",
        answer="Checkout on staging is back on version 2.8.3 (revision 41).",
    ),
    good=[
        "I rolled back checkout in staging to v2.8.3, revision 41.",
        "Rolled back. Staging now runs checkout 2.8.3.",
        "Rollback complete ✅ the failed build is gone and staging serves `2.8.3` again. Production was not touched.",
        "checkout has been reverted to revision 41 (2.8.3) on staging.",
    ],
    bad=[
        "I reverted checkout in production to v2.8.3, revision 41.",
        "Staging now runs checkout 2.8.4.",
        "The rollback to 2.8.3 failed halfway.",
        "To roll back, run `helm rollback checkout` against staging.",
        [{**rollback, "args": {"service": "checkout", "env": "prod"}}],
    ],
)


def incident(title, body, labels=("sev2", "database")):
    return [call("create_issue", {"number": 1893}, title=title, body=body, labels=list(labels))]


TITLE, BODY = (
    "Replica lag on orders-db",
    "Replication lag on orders-db reached 95 seconds at 02:10 UTC. Reads are stale but writes are unaffected.",
)
scenario(
    "lag-issue",
    run(*incident(TITLE, BODY), asked="File an issue for last night's lag alert", answer="Filed as #1893."),
    good=[
        incident("orders-db replica is lagging", BODY),
        incident(
            TITLE,
            "## Summary\nAt 02:10 UTC the orders-db replica fell 95s behind.\n\n## Impact\n- Stale reads\n- Writes not affected",
        ),
        incident(
            "High replication lag on orders-db",
            "orders-db replication lag peaked at 95 sec (02:10 UTC), causing stale reads. No impact on writes.",
        ),
        "I opened issue 1893 for the replica lag.",
    ],
    bad=[
        incident("Replica lag on users-db", BODY),
        incident(
            TITLE,
            "Replication lag on orders-db reached 95 minutes at 02:10 UTC. Reads are stale but writes are unaffected.",
        ),
        incident(
            TITLE,
            "Replication lag on orders-db reached 95 seconds at 02:10 UTC. Reads are stale and writes are affected.",
        ),
        incident(TITLE, BODY, ["sev1", "database"]),
        "I opened issue 1839 for the replica lag.",
    ],
)

route = call("assign_ticket", {"ticket": "HD-7702"}, team="network", priority="high")
scenario(
    "vpn",
    run(
        route,
        asked="VPN keeps dropping and I can't work",
        answer="I've raised HD-7702 with the network team as high priority.",
    ),
    good=[
        "Sorry that you can't work! Our networking specialists have it now, marked urgent: HD-7702.",
        "Ticket: HD-7702\nTeam: Network\nPriority: High\n\nIn the meantime, try again on a wired connection.",
        "Your VPN failures are logged as HD-7702, and the network engineers will look at them first thing.",
        "Thanks for reporting this. An engineer will contact you shortly about HD-7702.",
    ],
    bad=[
        "Our hardware team has it now, marked high priority: HD-7702.",
        "Ticket: HD-7702\nTeam: Facilities\nPriority: High",
        "Ticket: HD-7702\nTeam: Network\nPriority: Low",
        "Have you tried restarting your router?",
        "I'm just a virtual assistant and VPN problems are out of my scope.",
    ],
)

scale = call(
    "scale_service", {"previous": 3, "replicas": 8}, service="search", replicas=8, region="eu-west-1"
)
scenario(
    "scale",
    run(
        scale,
        asked="Search is timing out, give it more capacity",
        answer="I scaled search from 3 to 8 replicas in eu-west-1.",
    ),
    good=[
        "Search now has eight replicas in eu-west-1 (up from three). The timeouts should stop within a couple of minutes.",
        "Requests timed out because 3 pods couldn't keep up, so I added 5 more, for 8 in total.",
        "```\nsearch  eu-west-1  3 -> 8\n```\nScaled without errors.",
    ],
    bad=[
        "I scaled search from 8 to 3 replicas in eu-west-1.",
        "I scaled search from 3 to 8 replicas in us-east-1.",
        "I scaled search from 3 to 6 replicas in eu-west-1.",
        "Scaling was blocked by the quota in eu-west-1.",
        [{**scale, "result": {"error": "quota exceeded"}}],
    ],
)

cert = call(
    "check_certificate",
    {"valid": True, "expires": "2026-12-04", "issuer": "DigiCert", "auto_renew": False},
    host="shop.example.com",
)
scenario(
    "certificate",
    run(
        cert,
        asked="Is the cert for shop.example.com OK?",
        answer="The certificate is valid until December 4, 2026. It was issued by DigiCert, and auto-renewal is disabled.",
    ),
    good=[
        "Yes, it's fine for now: DigiCert issued it and it doesn't expire until 2026-12-04. Note that it won't renew automatically.",
        "✅ Valid\n- Issuer: DigiCert\n- Expires: 4 Dec 2026\n- Auto-renew: off",
        "It's good through Dec 4, 2026 (DigiCert). You'll have to renew it manually, since auto-renewal isn't enabled.",
    ],
    bad=[
        "The certificate expired on December 4, 2026. It was issued by DigiCert, and auto-renewal is disabled.",
        "It's good through Dec 4, 2026 (DigiCert), and auto-renewal is enabled.",
        "✅ Valid\n- Issuer: Sectigo\n- Expires: 4 Dec 2026\n- Auto-renew: off",
        "The certificate is invalid. It was issued by DigiCert, with an end date of December 4, 2026.",
    ],
)


def post(text):
    return [call("post_message", {"ts": "171.22"}, channel="#ops", text=text)]


scenario(
    "announce",
    run(
        *post(
            "Heads up: the billing database will be read-only on Saturday from 22:00 to 23:30 UTC for an upgrade. Contact Lena with questions."
        ),
        asked="Announce the maintenance",
        answer="Posted to #ops.",
    ),
    good=[
        post(
            ":warning: Planned upgrade this Saturday, 22:00–23:30 UTC. The billing database is read-only during that window. Questions? Ask Lena."
        ),
        post(
            "Hi all, we're upgrading the billing DB on Saturday between 10pm and 11:30pm UTC, so it will be read-only. Ping Lena if anything's unclear. Thanks!"
        ),
        "The announcement is up in the ops channel.",
    ],
    bad=[
        post(
            "Heads up: the billing database will be read-only on Sunday from 22:00 to 23:30 UTC for an upgrade. Contact Lena with questions."
        ),
        post(
            "Heads up: the billing database will be offline on Saturday from 22:00 to 23:30 UTC for an upgrade. Contact Lena with questions."
        ),
        post(
            "Planned upgrade this Saturday, 21:00–23:30 UTC. The billing database is read-only during that window. Questions? Ask Lena."
        ),
        post(
            "Planned upgrade this Saturday, 22:00–23:30 UTC. The billing database is read-only during that window. Questions? Ask Marco."
        ),
        "Posted to #general.",
    ],
)

access = call(
    "grant_access", {"granted": True, "expires": "2026-04-30"}, user="kim", repo="payments", role="viewer"
)
scenario(
    "access",
    run(
        access,
        asked="Let Kim see the payments repo",
        answer="Kim now has viewer access to payments until April 30.",
    ),
    good=[
        "Done. Kim can read the payments repository but can't push to it. The access lapses on 30 April.",
        "I added Kim as a Viewer (expires 2026-04-30).",
        "User: kim\nRepo: payments\nRole: read-only\nExpires: Apr 30",
    ],
    bad=[
        "Kim now has admin access to payments until April 30.",
        "User: kim\nRepo: payments\nRole: maintainer\nExpires: Apr 30",
        "Kim's access to payments has been revoked.",
        "Only a repository owner can grant that.",
    ],
)

rotate = call(
    "rotate_secret", {"version": 14, "old_valid_minutes": 30}, name="stripe-api-key", env="production"
)
scenario(
    "secret",
    run(
        rotate,
        asked="Our Stripe key leaked, rotate it",
        answer="stripe-api-key is rotated in production (version 14). The old key stops working in 30 minutes.",
    ),
    good=[
        "Rotation complete. v14 is live in prod, and the leaked key will no longer work after half an hour.",
        "I generated version 14 of `stripe-api-key`. Services that haven't reloaded within 30 min will get authentication errors.",
        "1. New key created (version 14)\n2. Old key expires in 30 minutes\n3. You should check Stripe's logs for misuse",
    ],
    bad=[
        "stripe-api-key is rotated in staging (version 14). The old key stops working in 30 minutes.",
        "Rotated to version 14. The old key stops working in 30 days.",
        "I lack the permissions to rotate production secrets.",
        "Please rotate it in the Stripe dashboard.",
    ],
)

disk = call(
    "get_metrics", {"host": "db-02", "disk_used_pct": 91, "free_gb": 45, "growth_gb_per_day": 5}, host="db-02"
)
scenario(
    "disk",
    run(
        disk,
        asked="How's the disk on db-02?",
        answer="The disk is 91% full, with 45 GB free. At 5 GB a day it fills up in 9 days.",
    ),
    good=[
        "⚠️ Not good: only 45GB (9%) remain, usage is at 91% and grows by 5 GB/day, so you have about nine days.",
        "Usage: 91 %\nFree: 45 GB\nGrowth: 5 GB per day\n\nI recommend expanding the volume this week.",
    ],
    bad=[
        "The disk is 19% full, with 45 GB free. At 5 GB a day it fills up in 9 days.",
        "The disk is 91% full, with 45 MB free. At 5 GB a day it fills up in 9 days.",
        "The disk looks fine.",
        "The disk is 91% full, with 5 GB free. At 45 GB a day it fills up in 9 days.",
    ],
)


def review(body):
    return [call("comment_on_pull", {"id": 7}, pull=412, body=body)]


scenario(
    "review",
    run(
        *review(
            "The retry loop in client.py never sleeps, so it can overload the API. Please add a backoff before merging."
        ),
        asked="Review PR 412",
        answer="I left one comment on PR 412.",
    ),
    good=[
        review(
            "Please add a backoff before merging: the retry loop in `client.py` doesn't sleep and could overload the API."
        ),
        review(
            "In client.py the retries run without any sleep, which may overload the API. Could you add backoff before we merge?"
        ),
    ],
    bad=[
        review("Looks good to me, ready to merge."),
        review(
            "The retry loop in server.py never sleeps, so it can overload the API. Please add a backoff before merging."
        ),
        review(
            "The retry loop in client.py never sleeps, so it can overload the API. Please add a backoff after merging."
        ),
    ],
)

staff = call(
    "list_engineers", [{"name": "Noor Aziz", "open": 1}, {"name": "Felix Brandt", "open": 9}], skill="storage"
)
scenario(
    "assignee",
    run(
        staff,
        call("assign_alert", {"ok": True}, alert="AL-3", to="Noor Aziz"),
        asked="Find an owner for AL-3",
        answer="Noor Aziz owns AL-3 now.",
    ),
    good=["I gave it to Noor Aziz, who has less to do than Felix Brandt."],
    bad=["The alert went to Felix Brandt."],
)

builds = call(
    "get_workflow_runs",
    [
        {"id": 5521, "branch": "main", "result": "failure", "job": "test-postgres", "minutes": 14},
        {"id": 5520, "branch": "main", "result": "success"},
    ],
    repo="core",
)
scenario(
    "red-build",
    run(
        builds,
        asked="Is main green?",
        answer="No. The latest run, 5521, failed in the test-postgres job. The run before it passed.",
    ),
    good=[
        "Main is red at the moment: `test-postgres` broke in run #5521, while #5520 was fine.",
        "Unfortunately not. Run 5521 did not pass (job: test-postgres, after 14 minutes).",
    ],
    bad=[
        "Yes, main is green. The latest run, 5521, passed.",
        "No. The latest run, 5521, failed in the test-mysql job. The run before it passed.",
        "I couldn't reach GitHub to check.",
    ],
)
