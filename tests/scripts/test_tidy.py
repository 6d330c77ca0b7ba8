from pathlib import Path

from scripts.lint.tidy import Unit, fingerprint, units_in


def entry(target, source, flags=""):
    root = Path.cwd()
    return {
        "file": f"{root}/{source}",
        "command": f"c++ -I{root}/src {flags} -O2 -o CMakeFiles/{target}.dir/x.o -c {source}",
    }


def test_groups_the_chosen_sources_by_target_and_flags():
    header = "CMakeFiles/other.dir/pch.hxx"
    database = [
        entry("db", "b.cc"),
        entry("db", "a.cc"),
        entry("db", "generated.cc"),
        entry("db", "c.cc", "-DODD"),
        entry("db_test", "d.cc", f"-Winvalid-pch -include {header}"),
    ]
    a, b, c, d = (Path(f"{name}.cc") for name in "abcd")
    assert units_in(database, {a, b, c, d}) == [
        Unit("db", ("-Isrc",), (a, b)),
        Unit("db", ("-Isrc", "-DODD"), (c,)),
        Unit("db_test", ("-Isrc", f"-Wp,-include,{header}"), (d,)),
    ]


def test_fingerprint_follows_everything_that_can_change_a_finding(tmp_path):
    source, header = tmp_path / "a.cc", tmp_path / "a header.h"
    source.write_text('#include "a header.h"\n')
    header.write_text("int n;  // NOLINT\n")
    before = fingerprint([str(source)], "checks")

    header.touch()
    assert fingerprint([str(source)], "checks") == before
    assert fingerprint([str(source)], "other checks") != before
    assert fingerprint(["-DODD", str(source)], "checks") != before
    header.write_text("int n;\n")
    assert fingerprint([str(source)], "checks") != before
