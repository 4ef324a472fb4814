package costcentre

import (
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	utf "golang.org/x/text/encoding/unicode"

	"github.com/gputoll/gputoll/costsvc/pricing"
)

const header = "Team;Cost centre;Valid from;Valid to\n"

func day(month time.Month, day int) time.Time {
	return time.Date(2026, month, day, 0, 0, 0, 0, time.UTC)
}

func load(t *testing.T, config Config, text string) (Table, error) {
	t.Helper()
	dir := t.TempDir()
	config.File = "teams.csv"
	require.NoError(t, os.WriteFile(filepath.Join(dir, config.File), []byte(text), 0o600))
	return Load(config, dir, time.UTC)
}

func TestFilesAsFinanceSavesThem(t *testing.T) {
	const plain = header + "Diseño;007;2026-02-01;2026-10-31\n"
	encode := func(e encoding.Encoding) string {
		text, err := e.NewEncoder().String(plain)
		require.NoError(t, err)
		return text
	}
	for name, text := range map[string]string{
		"plain":           plain,
		"commas":          strings.ReplaceAll(plain, ";", ","),
		"tabs":            strings.ReplaceAll(plain, ";", "\t"),
		"sep line":        "sep=~\r\n" + strings.ReplaceAll(plain, ";", "~"),
		"carriage return": strings.ReplaceAll(plain, "\n", "\r"),
		"byte-order mark": "\ufeff" + plain,
		"UTF-16 LE":       encode(utf.UTF16(utf.LittleEndian, utf.UseBOM)),
		"UTF-16 BE":       encode(utf.UTF16(utf.BigEndian, utf.UseBOM)),
		"Windows-1252":    encode(charmap.Windows1252),
		"decomposed":      strings.ReplaceAll(plain, "ñ", "n\u0303"),
		"title, footer":   "Teams, by cost centre\n\n;;;\n" + plain + ";;;\nTotal;;;\nExported: 2026-12-01\n",
		"padded":          "; Team ; Cost centre ; From ; To ;;\n; \"Diseño\";\u00a0007 ; 2026-02-01 ; 2026-10-31;;\n",
		"kept as text":    strings.ReplaceAll(plain, "007", `="007"`),
		"fenced":          "```csv\n" + plain + "```\n",
		"repeated":        plain + plain,
		"German":          "Gültig bis;Kostenstelle;Leiter;Team;Gültig ab\n31.10.2026;007;Ott;Diseño;01.02.2026\n",
		"Spanish":         "Equipo;Centro de coste;Desde;Hasta\nDiseño;007;1 de febrero de 2026;31/10/2026\n",
		"French":          "Équipe;Centre de coûts;Date de début;Date de fin\nDiseño;007;1er févr. 2026;31 oct. 2026\n",
		"American":        "team_name,TEAM_ID,Cost Center (SAP),Start date,End date\nDesign,Diseño,007,2/1/26,10/31/26\n",
		"month names":     header + "Diseño;007;Sunday, February 1st, 2026;31-Oct-26\n",
		"months":          header + "Diseño;007;02/2026;Oct-26\n",
		"serials":         header + "Diseño;007;46054;46326\n",
		"compact":         header + "Diseño;007;20260201;202610\n",
		"times":           header + "Diseño;007;2026-02-01T00:00:00Z;2026-10-31 23:59:59\n",
	} {
		t.Run(name, func(t *testing.T) {
			table, err := load(t, Config{}, text)
			require.NoError(t, err)
			assert.Equal(t, Table{{"Diseño", "007", day(2, 1), day(11, 1)}}, table)
		})
	}
}

func TestOpenEnds(t *testing.T) {
	table, err := load(t, Config{}, header+"a;1;01.01.1900;31.12.9999\nb;2;-;open\nc;3\n")
	require.NoError(t, err)
	assert.Equal(t, Table{{Team: "a", CostCentre: "1"}, {Team: "b", CostCentre: "2"}, {Team: "c", CostCentre: "3"}}, table)
}

func TestDateOrder(t *testing.T) {
	for order, want := range map[string]time.Time{"dmy": day(2, 1), "MDY": day(1, 2)} {
		table, err := load(t, Config{DateOrder: order}, header+"a;1;01/02/2026\n")
		require.NoError(t, err)
		assert.Equal(t, want, table[0].From)
	}
	_, err := load(t, Config{DateOrder: "european"}, header)
	require.ErrorContains(t, err, `date_order: "european" is neither`)
}

func TestRefusalsNameTheCell(t *testing.T) {
	for want, text := range map[string]string{
		`teams.csv: cell C4: "01/02/2026" can be 1 February 2026 or 2 January 2026: set cost_centres.date_order`: "\"Two\nlines\"\n\n" + header + "a;1;01/02/2026\n",

		`cell C3: "01/13/2026" is not in the order dmy, which "13/01/2026" in cell C2 sets`: header + "a;1;13/01/2026\nb;1;01/13/2026\n",

		`cell C2: "2026-02-30" is not`:            header + "a;1;2026-02-30\n",
		`cell C2: "26-Sep" is not`:                header + "a;1;26-Sep\n",
		`cell C2: "2026.1" is not`:                header + "a;1;2026.1\n",
		`cell C2: "26-09-30" is not`:              header + "a;1;26-09-30\n",
		`cell D2: the last day`:                   header + "a;1;2026-02-02;2026-02-01\n",
		`cell B2: "Cost centre" is empty`:         header + "a;;2026-02-01\n",
		`cell A3: "Team" is empty`:                header + "a;1\n;2\n",
		`cell B2: "4,71E+11" is what`:             header + "a;4,71E+11\n",
		`cell B2: "#N/A" is what`:                 header + "a;#N/A\n",
		`cell E2: a quotation mark`:               header + "a;1;;;\"note\nb;2\n",
		`cell C1: the column "As of" holds dates`: "Team;Cost centre;As of\na;1;2026-02-01\n",
		`cell C1: "Team" is also the heading`:     "Team;Cost centre;Team\na;1;b\n",
		`two cost centres on 2026-03-01`:          header + "a;1;2026-01-01;2026-03-01\na;2;2026-03-01\n",
		`two cost centres from the start`:         header + "a;1\na;2\n",
		`no row has the headings`:                 "a;1\n",
		`line 2 has a NUL`:                        header + "a\x00;1\n",
		`is no .xlsx workbook`:                    "PK\x03\x04",
		`larger than the limit`:                   strings.Repeat("\n", maxFileBytes+1),
	} {
		_, err := load(t, Config{}, text)
		require.ErrorContains(t, err, want)
	}
}

func TestALaterMappingEndsTheEarlier(t *testing.T) {
	table, err := load(t, Config{Teams: []Entry{{Team: "a", CostCentre: "2", From: pricing.Day(2026, 3, 1)}}}, header+"a;1\n")
	require.NoError(t, err)
	assert.Equal(t, Table{{Team: "a", CostCentre: "1", Until: day(3, 1)}, {Team: "a", CostCentre: "2", From: day(3, 1)}}, table)
}

func TestBadEntries(t *testing.T) {
	for want, entry := range map[string]Entry{
		"teams[0]: needs both":          {Team: "a"},
		"teams[0]: until must be after": {"a", "1", pricing.Day(2026, 3, 1), pricing.Day(2026, 3, 1)},
	} {
		_, err := Load(Config{Teams: []Entry{entry}}, "", time.UTC)
		require.ErrorContains(t, err, want)
	}
}

func TestTheExampleChangesAtLocalMidnight(t *testing.T) {
	madrid, err := time.LoadLocation("Europe/Madrid")
	require.NoError(t, err)
	table, err := Load(Config{File: "cost-centres.csv"}, "../../examples", madrid)
	require.NoError(t, err)
	change := day(10, 15).Add(-2 * time.Hour)
	before, _ := table.At("team-search", "", change.Add(-time.Second))
	after, _ := table.At("team-search", "", change)
	assert.Equal(t, []string{"4711", "4720"}, []string{before.CostCentre, after.CostCentre})
}

func TestOnlyNamesThatRestOnTheDefaultEncodingAreWarnedOf(t *testing.T) {
	const plain = header + "lodz;Łódź\nplain;1\n"
	encode := func(e encoding.Encoding) string {
		text, err := e.NewEncoder().String(plain)
		require.NoError(t, err)
		return text
	}
	bare := encode(utf.UTF16(utf.LittleEndian, utf.IgnoreBOM))
	for name, c := range map[string]struct{ text, encoding, centre, warning, refusal string }{
		"default":             {text: encode(charmap.Windows1250), centre: "£ódŸ", warning: `These names depend on that: "£ódŸ". Set cost_centres.encoding`},
		"configured":          {text: encode(charmap.Windows1250), encoding: "Windows-1250", centre: "Łódź"},
		"default, confirmed":  {text: encode(charmap.Windows1250), encoding: "cp1252", centre: "£ódŸ"},
		"DOS":                 {text: encode(charmap.CodePage852), encoding: "cp852", centre: "Łódź"},
		"UTF-8 wins":          {text: plain, encoding: "windows-1250", centre: "Łódź"},
		"the mark wins":       {text: encode(utf.UTF16(utf.BigEndian, utf.UseBOM)), encoding: "windows-1250", centre: "Łódź"},
		"only in the title":   {text: "\xdcbersicht\n" + header + "lodz;1\n", centre: "1"},
		"bare UTF-16":         {text: bare, encoding: "utf-16le", centre: "Łódź"},
		"bare and not named":  {text: bare, refusal: "name its encoding, such as utf-16le"},
		"said to be UTF-8":    {text: encode(charmap.Windows1250), encoding: "utf-8", refusal: "line 2 is not UTF-8"},
		"no such an encoding": {text: plain, encoding: "polish", refusal: `cost_centres.encoding: "polish" is not an encoding`},
	} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join(t.TempDir(), "teams.csv")
			require.NoError(t, os.WriteFile(path, []byte(c.text), 0o600))
			table, warnings, err := LoadWithWarnings(Config{File: path, Encoding: c.encoding}, "", time.UTC)
			if c.refusal != "" {
				require.ErrorContains(t, err, c.refusal)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, c.centre, table[0].CostCentre)
			assert.Equal(t, c.warning != "", len(warnings) > 0)
			assert.Contains(t, strings.Join(warnings, ""), c.warning)
		})
	}
}

func TestAWorkbookIsReadAsItIsShown(t *testing.T) {
	book := excelize.NewFile()
	fill := func(sheet string, rows ...[]any) {
		_, err := book.NewSheet(sheet)
		require.NoError(t, err)
		for i, row := range rows {
			require.NoError(t, book.SetSheetRow(sheet, "A"+strconv.Itoa(i+1), &row))
		}
	}
	style := func(cell string, s excelize.Style) {
		id, err := book.NewStyle(&s)
		require.NoError(t, err)
		require.NoError(t, book.SetCellStyle("Teams", cell, cell, id))
	}
	saved := func() string {
		data, err := book.WriteToBuffer()
		require.NoError(t, err)
		return data.String()
	}
	headings := []any{"Team", "Cost centre", "Valid from", "Valid to"}
	fill("Teams", []any{"Teams of 2026"}, headings,
		[]any{"a", "Łódź", day(2, 1), day(10, 1)},
		[]any{"b", 7, 1, time.Date(9999, 12, 31, 0, 0, 0, 0, time.UTC)},
		[]any{"c", 471100000000123, "15.10.2026"},
		[]any{"d", "0815"})
	style("C3", excelize.Style{NumFmt: 14}) // shown as 02-01-26
	style("D3", excelize.Style{CustomNumFmt: new("mmm yyyy")})
	style("B4", excelize.Style{CustomNumFmt: new("000")})
	style("C4", excelize.Style{NumFmt: 14})
	want := Table{{"a", "Łódź", day(2, 1), day(11, 1)}, {Team: "b", CostCentre: "007"}, {Team: "c", CostCentre: "471100000000123", From: day(10, 15)}, {Team: "d", CostCentre: "0815"}}
	table, err := load(t, Config{}, saved())
	require.NoError(t, err)
	assert.Equal(t, want, table)

	fill("Old", headings, []any{"a", "1"})
	_, err = load(t, Config{}, saved())
	require.ErrorContains(t, err, `the sheets "Teams" and "Old" both have the headings`)

	require.NoError(t, book.SetSheetVisible("Old", false))
	table, err = load(t, Config{}, saved())
	require.NoError(t, err)
	assert.Equal(t, want, table)
}
