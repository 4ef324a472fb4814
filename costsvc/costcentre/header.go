package costcentre

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/tabular"
)

// The headings of each column, as tabular.Headings spells them. Where a file has several, the earliest here wins.
var (
	teamHeadings = strings.Fields(`teamid litellmteamid idequipo iddeequipo iddelequipo idequipe team litellmteam teamalias teamname teams
		equipo nombredelequipo equipe nomdelequipe`)
	centreHeadings = strings.Fields(`costcentrecode costcentreid costcentrenumber costcentreno kostenstellennummer kostenstellennr kostenstellenr
		costcentre costcentres kostenstelle kst kostl centrodecoste centrodecostes centrodecosto centrodecostos centrocoste ceco
		centredecout centredecouts centredefrais cc`)
	fromHeadings = strings.Fields(`validfrom from fromdate datefrom effectivefrom effectivedate effective start startdate starts since firstday
		gultigab gueltigab gultigvon gueltigvon ab von beginn startdatum
		validodesde validadesde vigentedesde desde inicio fechainicio fechadeinicio
		validedu valabledu valideapartirdu apartirdu apartirde du depuis debut datedebut datededebut datedeffet`)
	untilHeadings = strings.Fields(`validto validuntil validthrough to until till through todate dateto effectiveto effectiveuntil end enddate ends lastday
		gultigbis gueltigbis bis ende enddatum
		validohasta validahasta vigentehasta hasta fin fechafin fechadefin
		valideau valableau validejusquau valablejusquau jusquau au datefin datedefin`)

	// auditHeading matches the dates that say when a row was edited, not when it holds.
	auditHeading = regexp.MustCompile(`note|comment|creat|chang|updat|modif|approv|export|geandert|erstellt|stand|bemerkung|cread|actualiz`)
)

// sheet is the table in a file. A column that the file lacks is -1.
type sheet struct {
	*tabular.Table
	team, centre, from, until int
}

func isHeader(r tabular.Row) bool {
	names := r.Headings()
	return names.Find(teamHeadings...) >= 0 && names.Find(centreHeadings...) >= 0
}

func findSheet(file tabular.File, encoding tabular.Encoding) (*sheet, error) {
	table, err := tabular.Open(file, encoding, isHeader)
	if errors.Is(err, tabular.ErrNoHeader) {
		return nil, errors.New(`no row has the headings "Team" and "Cost centre": add one above the mappings, such as Team;Cost centre;Valid from;Valid to`)
	} else if err != nil {
		return nil, err
	}
	names := table.Header.Headings()
	s := &sheet{table, names.Find(teamHeadings...), names.Find(centreHeadings...), names.Find(fromHeadings...), names.Find(untilHeadings...)}
	used := []int{s.team, s.centre, s.from, s.until}
	if err := s.Header.RefuseRepeats(used...); err != nil || (s.from >= 0 && s.until >= 0) {
		return s, err
	}
	for r, err := range s.Rows() {
		if err != nil {
			return nil, err
		}
		for i := range min(r.Len(), len(names)) {
			if !slices.Contains(used, i) && isSpelledDate(r.Cell(i).Text) && !auditHeading.MatchString(names[i]) {
				// Passing over it would charge the wrong cost centre without a word.
				c := s.Header.Cell(i)
				return nil, c.Errorf(`the column %q holds dates: name it "Valid from" or "Valid to", or "Note" if it is neither`, c.Text)
			}
		}
	}
	return s, nil
}

// isSpelledDate leaves out bare numbers, which may be anything.
func isSpelledDate(text string) bool {
	return (strings.Trim(text, "0123456789.,") != "" || strings.Count(text, ".") == 2) && tabular.IsDate(text)
}
