package settings

import (
	"errors"
	"fmt"
	"net/netip"
)

// ServiceNameRule names the senders that meet all of its conditions. A rule without conditions fits every sender.
type ServiceNameRule struct {
	Name string `mapstructure:"name" yaml:"name"`
	// Attributes maps resource attributes to globs on their values.
	Attributes map[string]string `mapstructure:"attributes" yaml:"attributes"`
	// Address is the sender's IP address or network.
	Address string `mapstructure:"address" yaml:"address"`
}

// Validate implements xconfmap.Validator.
func (r ServiceNameRule) Validate() error {
	if r.Name == "" {
		return errors.New("name is required")
	}
	_, err := r.Network()
	return err
}

// Network returns the invalid zero prefix for a rule without an address.
func (r ServiceNameRule) Network() (netip.Prefix, error) {
	if r.Address == "" {
		return netip.Prefix{}, nil
	}
	if address, err := netip.ParseAddr(r.Address); err == nil {
		return netip.PrefixFrom(address.Unmap(), address.Unmap().BitLen()), nil
	}
	network, err := netip.ParsePrefix(r.Address)
	if err != nil {
		return network, fmt.Errorf("address %q is neither an IP address nor a network such as 10.0.0.0/24", r.Address)
	}
	return network, nil
}
