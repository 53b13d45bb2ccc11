// What is wired to the emulated Pico. The chips themselves are Python objects in the parent process, so that the
// simulator's models serve here too; the emulated clock stands still while they answer.
import fs from 'node:fs';

const BYTE_BITS_I2C = 9;
const BYTE_BITS_UART = 10;
const I2C_TX_EMPTY = 1 << 4;
const RESETS = 0x4000c;
const RESET_I2C0 = 1 << 3;
const RESET_UART0 = 1 << 22;
const UART_TX_INTERRUPT = 1 << 5;
const UART_POLL_NANOS = 2e6;
const answer = Buffer.alloc(1 << 16);

export function ask(...question) {
  fs.writeSync(1, `${JSON.stringify(question)}\n`);
  for (let size = 0; ; ) {
    const count = fs.readSync(0, answer, size, answer.length - size);
    if (!count) process.exit();
    size += count;
    if (answer[size - 1] === 0x0a) return JSON.parse(answer.toString('utf8', 0, size));
  }
}

// rp2040js ignores a peripheral's reset.
function onReset(mcu, bit, action) {
  const resets = mcu.peripherals[RESETS];
  const write = resets.writeUint32.bind(resets);
  resets.writeUint32 = (offset, value) => {
    write(offset, value);
    if (resets.reset & bit) action();
  };
}

// Slow waves on the four inputs, and about 27 degrees C on the chip's own sensor.
export function attachAdc(mcu) {
  const convert = mcu.adc.onADCRead;
  mcu.adc.onADCRead = (channel) => {
    const wave = Math.sin(mcu.clock.nanos / 3e8 + channel);
    mcu.adc.channelValues[channel] = Math.round(channel === 4 ? 876 + 2 * wave : 2048 + 500 * wave);
    convert(channel);
  };
}

export function attachI2c(mcu, addresses) {
  for (const bus of mcu.i2c) {
    let address, written = [], next;
    const alarm = mcu.clock.createAlarm(() => next());
    const afterOneByte = (step) => {
      next = step;
      alarm.schedule((BYTE_BITS_I2C * (bus.sclLowPeriod + bus.sclHighPeriod) * 1e9) / mcu.clkSys);
    };
    const deliver = () => {
      if (written.length) ask('i2c_write', mcu.clock.micros, address, written);
      written = [];
    };
    bus.onConnect = (target) => {
      deliver();
      address = target;
      if (addresses.includes(target) && ask('i2c_present', mcu.clock.micros, target)) {
        return afterOneByte(() => bus.completeConnect(true));
      }
      bus.completeConnect(false);
      bus.setInterrupts(I2C_TX_EMPTY); // the SDK waits for this even after a refusal
    };
    bus.onWriteByte = (byte) => {
      written.push(byte);
      afterOneByte(() => bus.completeWrite(true));
    };
    bus.onReadByte = () => afterOneByte(() => bus.completeRead(ask('i2c_read', mcu.clock.micros, address)));
    bus.onStop = () => {
      deliver();
      bus.completeStop();
    };
  }
  // Or CircuitPython would find a bus that it has closed still in use.
  for (const [id, bus] of mcu.i2c.entries()) onReset(mcu, RESET_I2C0 << id, () => (bus.enable = 0));
  acknowledgeProbes(mcu.gpio[4], mcu.gpio[5], addresses);
}

// Bus scans toggle the pins by hand. This pulls both lines up, and pulls SDA low after the address of a wired chip.
function acknowledgeProbes(sda, scl, addresses) {
  const LOW = 0;
  let data = true, clock = true, bits = null, acknowledging = false;
  const follow = () => {
    const [newData, newClock] = [sda.value !== LOW, scl.value !== LOW];
    if (clock && newClock && data !== newData) [bits, acknowledging] = [newData ? null : '', false];
    else if (newClock && !clock && bits !== null && bits.length < 9) bits += Number(newData);
    else if (clock && !newClock) acknowledging = bits?.length === 8 && addresses.includes(parseInt(bits, 2) >> 1);
    [data, clock] = [newData, newClock];
    sda.setInputValue(data && !acknowledging);
    scl.setInputValue(clock);
  };
  sda.addListener(follow);
  scl.addListener(follow);
  follow();
}

// The probes judge each slot by how long the board held the line low, and answer by holding it longer.
export function attachOneWire(mcu, number) {
  const [LOW, RESET_MICROS, SHORT_MICROS, HOLD_MICROS] = [0, 400, 15, 30];
  const pin = mcu.gpio[number];
  let fell = null;
  const release = mcu.clock.createAlarm(() => pin.setInputValue(true));
  const presence = mcu.clock.createAlarm(() => hold(120));
  const hold = (micros) => {
    pin.setInputValue(false);
    release.schedule(1000 * micros);
  };
  pin.setInputValue(true);
  pin.addListener(() => {
    const now = mcu.clock.micros;
    if (pin.value === LOW) return void (fell ??= now);
    if (fell === null) return;
    const low = now - fell;
    fell = null;
    if (low > RESET_MICROS) {
      if (ask('wire_reset', now, number)) presence.schedule(30_000);
    } else if (!ask('wire_slot', now, number, Number(low < SHORT_MICROS)) && low < SHORT_MICROS) hold(HOLD_MICROS - low);
  });
}

export function attachUart(mcu, id, wired) {
  const uart = mcu.uart[id];
  const sent = [], arriving = [];
  // rp2040js keeps the transmit interrupt raised, which hangs the firmware. The chip raises it as bytes leave.
  uart.checkInterrupts = () => mcu.setInterrupt(uart.irq, Boolean(uart.interruptStatus & uart.interruptMask));
  uart.onByte = (byte) => {
    if (wired) sent.push(byte);
    uart.interruptStatus |= UART_TX_INTERRUPT;
    uart.checkInterrupts();
  };
  // Or a byte that comes after CircuitPython has closed the UART would interrupt it, and crash it.
  onReset(mcu, RESET_UART0 << id, () => {
    uart.interruptMask = 0;
    uart.checkInterrupts();
  });
  if (!wired) return;
  let asked = -Infinity;
  const alarm = mcu.clock.createAlarm(() => {
    const open = uart.enabled && uart.baudDivider;
    if (open && !arriving.length && mcu.clock.nanos - asked >= UART_POLL_NANOS) {
      asked = mcu.clock.nanos;
      arriving.push(...ask('uart', mcu.clock.micros, id, sent.splice(0)));
    }
    if (arriving.length) uart.feedByte(arriving.shift());
    alarm.schedule(open && arriving.length ? (BYTE_BITS_UART * 1e9) / uart.baudRate : UART_POLL_NANOS);
  });
  alarm.schedule(UART_POLL_NANOS);
}
