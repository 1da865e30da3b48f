package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// measurement is what one process took.
type measurement struct {
	wall, cpu time.Duration
	// resident is the peak of all resident memory, and anonymous the peak of what no file backs.
	resident, anonymous int64
	output              string
}

const memoryPollInterval = 20 * time.Millisecond

var memoryLine = regexp.MustCompile(`(VmHWM|RssAnon):\s*(\d+) kB`)

// measure runs a command to its end.
func measure(command *exec.Cmd) (measurement, error) { return watch(command, func() {}) }

// watch is measure, and calls look now and then while the command runs.
func watch(command *exec.Cmd, look func()) (m measurement, err error) {
	var stdout, stderr bytes.Buffer
	command.Stdout, command.Stderr = &stdout, &stderr
	start := time.Now()
	if err := command.Start(); err != nil {
		return m, err
	}
	ended := make(chan error)
	go func() { ended <- command.Wait() }()
	for {
		select {
		case <-time.After(memoryPollInterval):
			m.pollMemory(command.Process.Pid)
			look()
		case err := <-ended:
			if err != nil {
				return m, fmt.Errorf("%s: %w\n%.3000s", command.Path, err, stderr.Bytes())
			}
			m.wall, m.cpu = time.Since(start), command.ProcessState.UserTime()+command.ProcessState.SystemTime()
			m.output = strings.TrimSpace(stdout.String())
			return m, nil
		}
	}
}

func (m *measurement) pollMemory(pid int) {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid)) // the process may just have ended
	for _, match := range memoryLine.FindAllSubmatch(status, -1) {
		kibibytes, _ := strconv.ParseInt(string(match[2]), 10, 64)
		peak := &m.anonymous
		if string(match[1]) == "VmHWM" {
			peak = &m.resident
		}
		*peak = max(*peak, kibibytes<<10)
	}
}

// starter makes a command, for each of its runs.
type starter func() *exec.Cmd

// medians runs each command so many times, and returns its run that is in the middle by wall time.
// The commands take turns, so that a drift in the machine's speed affects them alike.
func medians(repeats int, commands ...starter) (middles []measurement, err error) {
	runs := make([][]measurement, len(commands))
	for range repeats {
		for i, command := range commands {
			run, err := measure(command())
			if err != nil {
				return nil, err
			}
			runs[i] = append(runs[i], run)
		}
	}
	for _, own := range runs {
		slices.SortFunc(own, func(a, b measurement) int { return cmp.Compare(a.wall, b.wall) })
		middles = append(middles, own[repeats/2])
	}
	return middles, nil
}

func (m measurement) lastLine() string { return m.output[strings.LastIndexByte(m.output, '\n')+1:] }

// String gives wall time, CPU time and resident memory.
func (m measurement) String() string {
	if m.wall == 0 {
		return "not run"
	}
	return fmt.Sprintf("%s / %s / %s", seconds(m.wall), seconds(m.cpu), mebibytes(m.resident))
}

func seconds(d time.Duration) string { return fmt.Sprintf("%.2f", d.Seconds()) }

func mebibytes(bytes int64) string { return fmt.Sprint(bytes >> 20) }

func ratio[T time.Duration | int64](a, b T) string {
	if a == 0 || b == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", float64(a)/float64(b))
}

func printHeader(titles ...string) {
	printRow(titles...)
	fmt.Println("|" + strings.Repeat("---|", len(titles)))
}

func printRow(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }
