from drjax.report.markup import Marked, PrintedTable, html, latex, markdown, terminal
from drjax.stats.intervals import Interval


def test_markdown_keeps_names_as_text():
    table = PrintedTable(["Variant", "Kappa"], [["_x_|<b>\n*", "0.5 ± 0.1"]], "On a_b")
    assert markdown([table], ["[a](b)"]).splitlines() == [
        "**On a_b**",
        "",
        "| Variant         | Kappa     |",
        "| --------------- | --------- |",
        r"| \_x\_\|\<b\> \* | 0.5 ± 0.1 |",
        "",
        r"\[a\](b)",
    ]


def test_latex_keeps_names_as_text():
    table = PrintedTable(["Variant", "Kappa"], [[r"[\input{x}&#", "−0.5 ± 0.1"]], "95% of a_b")
    lines = latex([table], ["one\n\\two"]).splitlines()
    assert r"\caption{95\% of a\_b}" in lines
    assert r"{[}\textbackslash{}input\{x\}\&\# & $-$0.5 $\pm$ 0.1 \\" in lines
    assert lines[-1] == r"% one \two"


def test_every_renderer_shows_each_kind_of_entry():
    kappa = Interval(value=0.25, low=-0.1, high=0.5)
    table = PrintedTable(
        list("abcde"), [[Marked("x", "met"), 1024, -0.0001, Interval(*[float("nan")] * 3), kappa]]
    )
    assert (
        terminal([table]).splitlines()[1] == "x  1,024  0.000  undefined  0.250 (-0.100 to 0.500)"
    )
    assert "| x   | 1,024 | 0.000 | undefined | 0.250 (−0.100 to 0.500) |" in markdown([table])
    assert r"x & 1,024 & 0.000 & undefined & 0.250 ($-$0.100 to 0.500) \\" in latex([table])
    assert '<td>0.250 <span class="range">(−0.100 to 0.500)</span></td>' in html([table])


def test_html_and_the_terminal_keep_names_as_text():
    name = '"><script>_\x1b[2J{0}'
    table = PrintedTable([name, name], [[name, Marked(name, href=name)]], name)
    page = html([table], [name])
    assert "<script" not in page
    assert page.count("&#34;&gt;&lt;script&gt;") == 7
    assert "\x1b" not in terminal([table], [name])


def test_columns_that_do_not_fit_go_below_and_a_name_is_never_broken():
    names = [f"synthetic_other_site_north-east_test{i} (external)" for i in range(7)]
    printed = terminal([PrintedTable(["", *names], [["Kappa", *(i / 10 for i in range(7))]])])
    assert max(map(len, printed.splitlines())) <= 100
    for i, name in enumerate(names):
        assert printed.count(name.split()[0]) == printed.count(f"0.{i}00") == 1
