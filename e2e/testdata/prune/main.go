// Command prune does at once what gputoll does every hour. The upgrade test builds it with the released packages.
//
//	prune CONFIG TIME
package main

import (
	"context"
	"errors"
	"log"
	"log/slog"
	"os"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/config"
)

func main() {
	cfg, err := config.Load(os.Args[1])
	before, timeErr := time.Parse(time.RFC3339, os.Args[2])
	if err := errors.Join(err, timeErr); err != nil {
		log.Fatal(err)
	}
	s, err := store.Open(context.Background(), cfg)
	if err == nil {
		err = errors.Join(ledger.New(s, slog.Default(), nil).Prune(context.Background(), before), s.Close())
	}
	if err != nil {
		log.Fatal(err)
	}
}
