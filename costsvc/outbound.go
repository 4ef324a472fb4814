package costsvc

import (
	"context"
	"net/http"
	"time"

	"github.com/gputoll/gputoll/costsvc/coverage"
	"github.com/gputoll/gputoll/costsvc/scrape"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// loadTLS comes before every part that has a client. A reload keeps what it read.
func (s *Service) loadTLS(ctx context.Context) (err error) {
	s.tls, err = s.config.TLS.ClientConfig(ctx)
	return err
}

func (s *Service) httpClient() *http.Client {
	return &http.Client{Transport: outbound.Transport(s.tls)}
}

// coverageSettings have a client whose timeout fits the interval.
func (s *Service) coverageSettings(cfg *config.Config) coverage.Settings {
	settings := cfg.CoverageSettings()
	settings.Client = scrape.NewClient(scrape.Options{TLS: s.tls, Timeout: min(max(settings.Interval, 2*time.Second), 10*time.Second)})
	return settings
}
