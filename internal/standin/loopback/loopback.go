// Package loopback helps the demo and the tests start servers and wait for them.
package loopback

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"strconv"
	"time"
)

// The system picks no port in this range by itself, so nothing takes an address while its server starts or restarts.
const firstPort, endPort = 20000, 32000

// FreeAddresses returns n free loopback addresses. No other call, in any process, gets them until the context ends.
func FreeAddresses(ctx context.Context, n int) ([]string, error) {
	var addresses []string
	var refusal error
	for _, pair := range rand.Perm((endPort - firstPort) / 2) {
		if len(addresses) == n {
			break
		}
		port := firstPort + 2*pair
		if refusal = claim(ctx, port); refusal == nil {
			addresses = append(addresses, address(port))
		}
	}
	if len(addresses) < n {
		return nil, errors.Join(fmt.Errorf("found only %d of %d free ports from %d to %d", len(addresses), n, firstPort, endPort), refusal)
	}
	return addresses, nil
}

// claim marks a free port as given out by holding its neighbour, which other processes can see.
func claim(ctx context.Context, port int) error {
	mark, err := new(net.ListenConfig).ListenPacket(ctx, "udp", address(port+1))
	if err != nil {
		return err
	}
	if err := probe(ctx, address(port)); err != nil {
		return errors.Join(err, mark.Close())
	}
	context.AfterFunc(ctx, func() { _ = mark.Close() })
	return nil
}

// probe fails unless the address is free for both TCP and UDP, since StatsD listeners get theirs here too.
func probe(ctx context.Context, address string) error {
	var listen net.ListenConfig
	tcp, err := listen.Listen(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer tcp.Close()
	udp, err := listen.ListenPacket(ctx, "udp", address)
	if err != nil {
		return err
	}
	return udp.Close()
}

func address(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

// Await calls check until it returns nil. When the context ends first, it returns the last error.
func Await(ctx context.Context, check func() error) error {
	for {
		err := check()
		if err == nil {
			return nil
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w: %w", context.Cause(ctx), err)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
