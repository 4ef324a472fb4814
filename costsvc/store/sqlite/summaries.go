package sqlite

import (
	"context"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/match"
)

// Summaries spare a question the single requests, of which SQLite reads about a million a second. They are pruned with those.

// summary is one width at which outcome_rows adds the requests up.
type summary struct {
	anonymous bool
	width     time.Duration
}

// summaries are ordered from the cheapest to read to the dearest.
var summaries = []summary{{true, time.Hour}, {true, ledger.Quarter}, {false, day}, {false, time.Hour}}

func (s summary) rows() string {
	return fmt.Sprintf("anonymous = %t AND seconds = %d", s.anonymous, s.width/time.Second)
}

func (s summary) table(since int64) requestlog.Table {
	dimensions := "dimensions.*"
	if s.anonymous {
		dimensions = requestlog.List(`"%"`, requestlog.SubjectFields)
	}
	return requestlog.Table{Grain: requestlog.ByOutcome, Width: s.width, Since: since, Anonymous: s.anonymous, Select: func(span requestlog.Span) string {
		return fmt.Sprintf("SELECT slot * %d AS ended_ns, outcome_rows.*, %s FROM outcome_rows CROSS JOIN dimensions ON id = dimensions_id WHERE %s AND slot >= %d AND slot < %d",
			s.width, dimensions, s.rows(), span.From/int64(s.width), span.To/int64(s.width))
	}}
}

// outcome is a row's place in the summaries, but for its time.
type outcome struct {
	dimensions int64
	replica    string
	status     match.Status
	waste      match.Waste
}

func outcomeOf(row *requestlog.Row, id dimensionsID) outcome {
	return outcome{id[requestlog.ByKey], row.Replica, row.Status, row.Waste}
}

// outcomeKey is the primary key of outcome_rows.
type outcomeKey struct {
	summary
	slot int64
	outcome
}

func addCounts[K comparable](sums map[K]*requestlog.Counts, key K, counts requestlog.Counts, sign int64) {
	if sums[key] == nil {
		sums[key] = new(requestlog.Counts)
	}
	sums[key].Add(counts, sign)
}

// summarise notes what a request adds to the summaries, or takes from them.
func (w *writer) summarise(at int64, of outcome, counts requestlog.Counts, sign int64) {
	addCounts(w.outcomes, outcomeKey{slot: at / int64(ledger.Quarter), outcome: of}, counts, sign)
}

var (
	firstOfSubject = fmt.Sprintf(`SELECT min(id) FROM dimensions WHERE (%s) = (SELECT %[1]s FROM dimensions WHERE id = ?)`, requestlog.List(`"%"`, requestlog.SubjectFields))
	addOutcome     = `INSERT INTO outcome_rows (anonymous, seconds, slot, dimensions_id, instance, status, waste, ` + requestlog.List(`%`, requestlog.Sums) + `) VALUES ` +
		placeholders(7+len(requestlog.Sums)) + addOnConflict
)

// applySummaries stores what summarise noted.
func (w *writer) applySummaries(ctx context.Context) error {
	changes, subjects := make(map[outcomeKey]*requestlog.Counts), make(map[int64]int64)
	for quarter, counts := range w.outcomes {
		first := subjects[quarter.dimensions]
		if first == 0 {
			if err := w.eachRow(ctx, firstOfSubject, []any{quarter.dimensions}, []any{&first}, func() error { return nil }); err != nil {
				return err
			}
			subjects[quarter.dimensions] = first
		}
		for _, s := range summaries {
			key := outcomeKey{s, quarter.slot / int64(s.width/ledger.Quarter), quarter.outcome}
			if s.anonymous {
				key.dimensions = first
			}
			addCounts(changes, key, *counts, 1)
		}
	}
	clear(w.outcomes)
	var row requestlog.Row
	sums := requestlog.Pointers(requestlog.Sums, &row)
	for key, counts := range changes {
		if row.Counts = *counts; row.Counts == (requestlog.Counts{}) {
			continue
		}
		args := []any{key.anonymous, int64(key.width / time.Second), key.slot, key.dimensions, key.replica, string(key.status), string(key.waste)}
		if err := w.exec(ctx, addOutcome, appendValues(args, sums)...); err != nil {
			return err
		}
		if mayEmpty(counts) {
			const empty = `(anonymous, seconds, slot, dimensions_id, instance, status, waste, requests, failed, input_tokens + output_tokens) = (?, ?, ?, ?, ?, ?, ?, 0, 0, 0)`
			if err := w.exec(ctx, `DELETE FROM outcome_rows WHERE `+empty, args...); err != nil {
				return err
			}
		}
	}
	return nil
}

const peakWidth = 15 * time.Second

// raisePeaks takes a slot, and a span within it.
var raisePeaks = func() string {
	var names, highest, raised []string
	for _, peak := range requestlog.Peaks {
		names, highest = append(names, peak.Column), append(highest, "max("+peak.Of+")")
		raised = append(raised, fmt.Sprintf("%s = max(%[1]s, excluded.%[1]s)", peak.Column))
	}
	return fmt.Sprintf(`INSERT INTO request_peaks (slot, %s) SELECT ?, %s FROM request_rows AS r WHERE ended_ns >= ? AND ended_ns < ? HAVING count(*) > 0 ON CONFLICT DO UPDATE SET %s`,
		strings.Join(names, ", "), strings.Join(highest, ", "), strings.Join(raised, ", "))
}()

func (w *writer) raisePeaks(ctx context.Context, from, to int64) error {
	return w.exec(ctx, raisePeaks, from/int64(peakWidth), from, to)
}

func peaksIn(span requestlog.Span) string {
	return fmt.Sprintf("SELECT *, (slot + 1) * %d AS until_ns FROM request_peaks WHERE slot >= %d AND slot <= %d", peakWidth, span.From/int64(peakWidth), span.To/int64(peakWidth))
}

func requestsWithPeaks(span requestlog.Span, condition string) string {
	return requestsInSlots(span, "SELECT slot FROM ("+peaksIn(span)+") AS r WHERE "+condition, int64(peakWidth), int64(peakWidth))
}

func (w *writer) pruneSummaries(ctx context.Context, before int64) error {
	for _, s := range summaries {
		if err := w.exec(ctx, `DELETE FROM outcome_rows WHERE `+s.rows()+` AND slot < ?`, before/int64(s.width)); err != nil {
			return err
		}
	}
	return w.exec(ctx, `DELETE FROM request_peaks WHERE slot < ?`, before/int64(peakWidth))
}

// fillSummaries makes those of the requests that were stored before schema 7, and the totals by key and hour.
func (s *Store) fillSummaries(ctx context.Context) error {
	var due bool
	if err := s.Reader.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM sqlite_schema WHERE name = 'summaries_due')`).Scan(&due); err != nil || !due {
		return err
	}
	sums := requestlog.List(`%`, requestlog.Sums)
	return s.write(ctx, func(w *writer) error {
		var row requestlog.Row
		var id dimensionsID
		var slot int64
		query := `SELECT ended_ns, dimensions_id, instance, status, waste, ` + sums + ` FROM request_rows ORDER BY ended_ns`
		destinations := append([]any{&row.End, &id[requestlog.ByKey], &row.Replica, (*string)(&row.Status), (*string)(&row.Waste)}, requestlog.Pointers(requestlog.Sums, &row)...)
		err := w.eachRow(ctx, query, nil, destinations, func() error {
			if w.summarise(row.End, outcomeOf(&row, id), row.Counts, 1); row.End/int64(peakWidth) == slot {
				return nil
			}
			if slot == 0 {
				slog.InfoContext(ctx, "Summarising the ledger's requests")
			}
			slot = row.End / int64(peakWidth)
			if err := w.raisePeaks(ctx, slot*int64(peakWidth), (slot+1)*int64(peakWidth)); err != nil || len(w.outcomes) < 100_000 {
				return err
			}
			return w.applySummaries(ctx)
		})
		if err == nil {
			err = w.applySummaries(ctx)
		}
		if err == nil {
			err = w.exec(ctx, fmt.Sprintf(`INSERT INTO total_rows (grain, seconds, slot, dimensions_id, %s) SELECT grain, %d, slot / %d AS hour, dimensions_id, %s FROM total_rows WHERE %s GROUP BY hour, dimensions_id`,
				sums, hoursByKey.seconds(), time.Hour/ledger.Quarter, requestlog.List(`sum(%)`, requestlog.Sums), quartersByKey.rows()))
		}
		if err != nil {
			return err
		}
		return w.exec(ctx, `DROP TABLE summaries_due`)
	})
}
