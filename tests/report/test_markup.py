from drjax.report.markup import Table, latex, markdown


def test_markdown_keeps_names_as_text():
    table = Table("On a_b", ["Variant", "Kappa"], [["_x_|<b>\n*", "0.5 ± 0.1"]])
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
    table = Table("95% of a_b", ["Variant", "Kappa"], [[r"[\input{x}&#", "−0.5 ± 0.1"]])
    lines = latex([table], ["one\n\\two"]).splitlines()
    assert r"\caption{95\% of a\_b}" in lines
    assert r"{[}\textbackslash{}input\{x\}\&\# & $-$0.5 $\pm$ 0.1 \\" in lines
    assert lines[-1] == r"% one \two"
