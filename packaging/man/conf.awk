# Converts pages of the manual into ccshim.conf(5), so that each setting is described only once.
# It supports the Markdown that they use: headings, lists, fenced code, tables, code spans and links.

function replace_all(text, from, to,    at, done) {
    for (done = ""; (at = index(text, from)); text = substr(text, at + length(from)))
        done = done substr(text, 1, at - 1) to
    return done text
}

function literal(text) {
    return replace_all(replace_all(text, "\\", "\\e"), "-", "\\-")
}

function without_links(text,    link) {
    while (match(text, /\[[^]]*\]\([^)]*\)/)) {
        link = substr(text, RSTART + 1, RLENGTH)
        text = substr(text, 1, RSTART - 1) substr(link, 1, index(link, "](") - 1) \
            substr(text, RSTART + RLENGTH)
    }
    return text
}

# Every other piece between backticks is code. A span may go on in the next line.
function prose(text,    pieces, count, i, line) {
    count = split(without_links(text), pieces, "`")
    for (i = 1; i <= count; i++) {
        if (i > 1)
            line = line ((in_span = !in_span) ? "\\fB\\%" : "\\fR")
        line = line (in_span ? literal(pieces[i]) : replace_all(pieces[i], "**", ""))
    }
    return "\\&" line
}

# The first cell is the term and the last its meaning; those between are named by their headings.
function table_row(    cells, count, i) {
    count = split(replace_all(substr($0, 3, length($0) - 4), "\\|", "|"), cells, " [|] ")
    if (!in_table++) {
        for (i = 1; i <= count; i++)
            headings[i] = cells[i]
        return
    }
    print ".TP"
    print prose(cells[1])
    print prose(cells[count]) "."
    for (i = 2; i < count; i++)
        print prose(headings[i] ": " cells[i]) "."
}

BEGIN {
    print ".nr HY 0\n.TH CCSHIM.CONF 5 \"\" \"ccshim " version "\" \"File Formats\""
    print ".nh\n.ad l\n.SH NAME\nccshim.conf \\- the settings and rules of ccshim"
}

/^```/ { print ((in_code = !in_code) ? ".IP\n.EX" : ".EE"); next }
in_code { print "\\&" literal($0); next }
/^$/ { in_table = 0; starts_paragraph = 1; next }
/^[|]---/ { next }
/^[|] / { table_row(); next }
/^# / { print ".SH " toupper(substr($0, 3)); next }
/^##+ / { sub(/^#+ /, ""); print ".SS " prose($0); next }
/^([0-9]+\.|-) / {
    print ".IP " ($1 == "-" ? "\\(bu" : $1) " 4"
    sub(/^[^ ]+ /, "")
    starts_paragraph = 0
}
{
    sub(/^ +/, "")
    print (starts_paragraph ? ".PP\n" : "") prose($0)
    starts_paragraph = 0
}

END {
    print ".SH SEE ALSO\n.BR ccshim (1).\nThe pages that are named above are in"
    print ".I share/doc/ccshim/docs\nunder the prefix that ccshim is installed in."
}
