package loopback

import (
	"net"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestAnAddressIsFreeAndGivenOutOnce(t *testing.T) {
	given := make(map[string]bool)
	for range 100 {
		addresses, err := FreeAddresses(t.Context(), 4)
		require.NoError(t, err)
		require.Len(t, addresses, 4)
		for _, address := range addresses {
			require.False(t, given[address], address)
			given[address] = true
			server, err := new(net.ListenConfig).Listen(t.Context(), "tcp", address)
			require.NoError(t, err)
			require.NoError(t, server.Close())
		}
	}
}

func TestAnAddressInUseForUDPIsNotFree(t *testing.T) {
	addresses, err := FreeAddresses(t.Context(), 1)
	require.NoError(t, err)
	server, err := new(net.ListenConfig).ListenPacket(t.Context(), "udp", addresses[0])
	require.NoError(t, err)
	require.ErrorIs(t, probe(t.Context(), addresses[0]), syscall.EADDRINUSE)
	require.NoError(t, server.Close())
	require.NoError(t, probe(t.Context(), addresses[0]))
}
