package cli

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// splitAmounts is no rule of the service's: it sends each pool's amount, and the total as a check.
const splitAmounts = "amounts"

func (g *globals) billCommand() *cobra.Command {
	var invoice statement.InvoiceRequest
	var by, split, gpuHours string
	var dryRun bool
	cmd := &cobra.Command{
		Use: "bill MONTH POOL[,POOL...] AMOUNT", Short: "Record a real invoice, which replaces its pools' computed cost", Args: cobra.ExactArgs(3),
		Long: "Record an invoice for one pool, or for several with --split.\n" +
			"Without --id it is the pool's whole cost, and replaces earlier ones. Invoices with different ids add up, and the same id replaces.",
		Example: "  gputoll bill 2026-10 h100 7312.40\n" +
			"  gputoll bill 2026-10 h100,l4 9000 --split gpu_hours --currency USD --id INV-7\n" +
			"  gputoll bill 2026-10 h100=70,l4=30 9000 --split weights\n" +
			"  gputoll bill 2026-10 h100=8000,l4=1000 9000 --split amounts",
		RunE: func(cmd *cobra.Command, args []string) error {
			month, client, err := g.monthAndClient(args[0])
			if err != nil {
				return err
			}
			if !anyChanged(cmd, "split", "id", "currency", "rate", "gpu-hours", "dry-run") {
				return g.billOnePool(cmd, client, month, args[1], args[2], by)
			}
			invoice.Month, invoice.Amount = month, args[2]
			if split != splitAmounts {
				invoice.Split = statement.Split(strings.ReplaceAll(split, "-", "_"))
			}
			if invoice.Pools, err = invoiceParts(args[1], split, gpuHours); err != nil {
				return err
			}
			receipts, err := client.RecordInvoices(cmd.Context(), []statement.InvoiceRequest{invoice}, by, dryRun)
			if err != nil {
				return withSplitHint(err, args[1], split)
			}
			return show(g, cmd, receipts, writeInvoiceReceipts)
		},
	}
	addByFlag(cmd, &by)
	flags := cmd.Flags()
	flags.StringVar(&invoice.ID, "id", "", "the invoice's `number`")
	flags.StringVar(&split, "split", "", "the `rule` for several pools: cost, gpu_hours or equal, or with POOL=FIGURE weights or amounts")
	flags.StringVar(&invoice.Currency, "currency", "", "the invoice's currency `code` (default: the statement's)")
	flags.StringVar(&invoice.Rate, "rate", "", "the `amount` of that currency that one of the statement's bought (default: the rate at the month's end)")
	flags.StringVar(&gpuHours, "gpu-hours", "", "the GPU-`hours` invoiced, for one pool")
	flags.BoolVar(&dryRun, "dry-run", false, "show it, and record nothing")
	cmd.SetFlagErrorFunc(explainNegativeAmount)
	cmd.AddCommand(g.withdrawInvoiceCommand())
	return cmd
}

func anyChanged(cmd *cobra.Command, flags ...string) bool {
	return slices.ContainsFunc(flags, cmd.Flags().Changed)
}

// explainNegativeAmount is for -5, which reads as a flag.
func explainNegativeAmount(_ *cobra.Command, err error) error {
	if unknown, is := errors.AsType[*pflag.NotExistError](err); is && strings.ContainsAny(unknown.GetSpecifiedShortnames(), "0123456789") {
		return fmt.Errorf("-%s: an amount has no sign", unknown.GetSpecifiedShortnames())
	}
	return err
}

func withSplitHint(err error, pools, split string) error {
	if refusal, is := errors.AsType[*api.Error](err); is && split == "" && strings.Contains(refusal.Message, strconv.Quote(pools)) && strings.Contains(pools, ",") {
		return fmt.Errorf("%w. For several pools, give the rule with --split", err)
	}
	return err
}

func (g *globals) billOnePool(cmd *cobra.Command, client *api.Client, month statement.Month, pool, amount, by string) error {
	invoice, err := client.Bill(cmd.Context(), month, pool, amount, by)
	if err != nil {
		return withSplitHint(err, pool, "")
	}
	return show(g, cmd, invoice, func(out io.Writer, invoice *statement.Invoice) error {
		_, err := fmt.Fprintf(out, "Recorded %s for pool %s in %s. %s\n", invoice.Amount, invoice.Pool, invoice.Month, ifClosed)
		return err
	})
}

const ifClosed = "If that month is closed, the difference stands as a correction in the next open one."

// invoiceParts reads a list only where there is a split, since a pool's name may have a comma.
func invoiceParts(pools, split, gpuHours string) (parts []statement.InvoicePart, err error) {
	if split == "" {
		return []statement.InvoicePart{{Pool: pools, GPUHours: gpuHours}}, nil
	}
	if gpuHours != "" {
		return nil, errors.New("--gpu-hours is for one pool, without --split: record each pool's part on its own, or use gputoll bill import")
	}
	for item := range strings.SplitSeq(pools, ",") {
		name, figure, _ := strings.Cut(item, "=")
		part := statement.InvoicePart{Pool: strings.TrimSpace(name)}
		if figure = strings.TrimSpace(figure); split != splitAmounts {
			part.Weight = figure
		} else if part.Amount = figure; figure == "" {
			return nil, fmt.Errorf("--split amounts needs POOL=AMOUNT with a decimal point, not %q", item)
		}
		parts = append(parts, part)
	}
	return parts, nil
}

func writeInvoiceReceipts(out io.Writer, answer *api.Receipts) error {
	r := &report{out: out}
	for _, receipt := range answer.Receipts {
		verb := "Recorded"
		if receipt.Unchanged {
			verb = "Already recorded:"
		} else if answer.DryRun {
			verb = "Would record"
		}
		r.line("%s %s %s in %s.", verb, receipt.Currency, receipt.Amount, receipt.Month)
		for _, invoice := range described(receipt.Invoices, receipt.Currency) {
			r.line("- %s", invoice)
		}
		r.list("It replaces", described(receipt.Replaced, receipt.Currency))
		r.list("It adds to", described(receipt.Beside, receipt.Currency))
		if receipt.Closed && !receipt.Unchanged {
			r.line("%s is closed, so the difference stands as a correction in the next open month.", receipt.Month)
		}
	}
	return r.err
}

func described(invoices []statement.Invoice, currency string) (texts []string) {
	for _, invoice := range invoices {
		texts = append(texts, invoice.Describe(currency))
	}
	return texts
}

func (g *globals) withdrawInvoiceCommand() *cobra.Command {
	var what statement.Withdrawal
	cmd := g.withdrawCommand(&what, "Withdraw an invoice. A pool without one has its computed cost again")
	cmd.Example = `  gputoll bill withdraw 2026-10 --id INV-7 --reason "it was September's"`
	cmd.Flags().StringVar(&what.Invoice, "id", "", "the invoice's `number`")
	cmd.Flags().StringVar(&what.Pool, "pool", "", "all invoices of this `pool`, or with --id its part of that one")
	cmd.MarkFlagsOneRequired("id", "pool")
	return cmd
}

func (g *globals) withdrawCommand(what *statement.Withdrawal, short string) *cobra.Command {
	var by, reason string
	cmd := &cobra.Command{
		Use: "withdraw MONTH", Short: short, Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			month, client, err := g.monthAndClient(args[0])
			if err != nil {
				return err
			}
			event, err := client.Withdraw(cmd.Context(), month, *what, by, reason)
			if err != nil {
				return err
			}
			return showEvent(g, cmd, "Withdrawn from", event)
		},
	}
	addByFlag(cmd, &by)
	addReasonFlag(cmd, &reason)
	return cmd
}
