"""The examples that no test_manual_*.py runs, by page and mark, each with the reason."""

BUILDS = "it is the build or a test run itself"
LAYOUT = "it is a picture, and no command"
PACKAGE = "tests/package/test_packages.py does the same from a fresh clone"
TODO_APP = "it needs npm packages; tests/interop/test_satellite_apps.py runs the to-do app"

NOT_RUN = {
    "README.md": {
        "./dev demo": BUILDS,
        "export PATH=": "tests/e2e/test_cli_usage.py runs it",
        "?name  ?depth": "tests/e2e/test_cli_usage.py compares it",
    },
    "docs/architecture.md": {"── transact ──": LAYOUT},
    "docs/backup.md": {"TARGET/lock": LAYOUT},
    "docs/benchmarks.md": {"./dev bench": BUILDS},
    "docs/compatibility.md": {
        "write_fixture": "tests/e2e/test_compatibility_folders.py writes one elsewhere",
        "interfaces.lists": "it changes the checkout",
    },
    "docs/console.md": {"npm install": "it changes the checkout"},
    "docs/development.md": {"./dev build journal_test": BUILDS},
    "docs/faults.md": {"VARVE_FAULT_ROUNDS": BUILDS, "./dev torture": BUILDS, "./dev fuzz": BUILDS},
    "docs/hadoop.md": {
        "<property>": "it needs Hadoop; tests/interop/test_hadoop_namenodes.py sets the same",
    },
    "docs/install.md": {
        "./dev package": PACKAGE,
        "[Service]": "it needs a running systemd",
        "cmake --install": PACKAGE,
    },
    "docs/library.md": {
        "find_package": PACKAGE,
        "FetchContent_Declare": PACKAGE,
        "apt install": "it changes the machine",
        "cmake --install": PACKAGE,
    },
    "docs/operations.md": {"scrape_configs": "it needs Prometheus"},
    "docs/pegasus.md": {
        "admin-cli": "it needs Pegasus's tool; tests/interop/test_pegasus.py runs it if it has it",
    },
    "docs/queries.md": {"read VAET": "tests/query/scripts/plans.txt holds this plan"},
    "docs/simulation.md": {"./dev build simulation_test": BUILDS},
    "docs/sync.md": {"electrify": TODO_APP},
    "examples/todo/README.md": {"./setup.sh": TODO_APP, "node todo.js": TODO_APP},
}
