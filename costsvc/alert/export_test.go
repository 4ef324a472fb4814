package alert

// Active lets a test run one check at a time of its choosing.
func (f *Findings) Active() []Condition { return f.active }
