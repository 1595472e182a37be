classdef Loftline < handle
    % LOFTLINE  One model in a Loftline service, from MATLAB or Octave. It needs the curl program and no toolbox.
    %
    %   model = Loftline('http://127.0.0.1:8750', 'pitch');
    %   model.create(spec);
    %   model.learn(x, y, t);
    %   estimate = model.evaluate([0.3 0]);
    %
    % A refusal raises Loftline:refused, bad arguments Loftline:input, and a failed connection Loftline:disconnected.

    properties
        Timeout = 300  % seconds, for each call
        Authorities = ''  % a PEM file of the authorities to trust, in place of the system's
        Stream  % this sender's name, under which the service keeps its filters
    end

    properties (SetAccess = private)
        Url
        Name
    end

    properties (Access = private)
        Token
    end

    methods
        function self = Loftline(url, name, token)
            % The token defaults to the environment's LOFTLINE_TOKEN.
            if nargin < 3
                token = getenv('LOFTLINE_TOKEN');
            end
            url = checked(url, 'https?://[^\s?#@]+', 'the URL must look like http://127.0.0.1:8750');
            self.Url = regexprep(url, '/+$', '');
            self.Name = checkedName(name);
            self.Token = checked(strtrim(token), '[!-~]*', 'the token must be printable ASCII with no space');
            [~, self.Stream] = fileparts(tempname());
        end

        function status = create(self, spec)
            % From a struct, JSON text or a JSON file. A model that is there with the same spec is kept.
            if isstruct(spec)
                spec = encode(spec);
            elseif isempty(regexp(char(spec), '^\s*\{', 'once'))
                spec = readBytes(checked(spec, '.*\.(json|JSON)', 'a spec is a struct, JSON text or a .json file'));
            end
            status = self.call('PUT', '', spec);
        end

        function receipt = learn(self, x, y, t)
            % x and y have a row for each sample, and t is in seconds. Returns once the model has learnt them.
            body = struct('x', {rows(x, 'x')}, 'y', {rows(y, 'y')}, 'stream', self.Stream);
            if nargin > 3 && ~isempty(t)
                body.t = rows(t, 't');
            end
            receipt = self.call('POST', '/samples?wait=true', encode(body));
        end

        function estimate = evaluate(self, x)
            % value is points by outputs, and jacobian outputs by inputs by points.
            estimate = self.ask(x, 'false');
        end

        function assessment = assess(self, x)
            % What evaluate gives, and jacobian_std, identified and coverage, all from one version.
            assessment = self.ask(x, 'true');
        end

        function found = getEvents(self, after)
            % The detected changes, as a struct array. MATLAB reserves the name "events".
            if nargin < 2
                after = 0;
            end
            reply = self.call('GET', sprintf('/events?after=%d', after));
            found = reply.('events');
        end

        function status = status(self)
            status = self.call('GET', '');
        end

        function status = freeze(self)
            status = self.call('POST', '/freeze');
        end

        function status = resume(self)
            status = self.call('POST', '/resume');
        end

        function status = reset(self)
            status = self.call('POST', '/reset');
        end

        function status = checkpoint(self, name)
            status = self.call('PUT', ['/checkpoints/' checkedName(name)]);
        end

        function status = rollback(self, name)
            status = self.call('POST', ['/checkpoints/' checkedName(name) '/rollback']);
        end

        function status = forgetCheckpoint(self, name)
            status = self.call('DELETE', ['/checkpoints/' checkedName(name)]);
        end

        function download(self, file)
            writeBytes(char(file), self.request('GET', '/file'));
        end

        function remove(self)
            % Deletes the model from the service. MATLAB calls "delete" whenever the object is cleared.
            self.request('DELETE', '');
        end
    end

    methods (Access = private)
        function result = ask(self, x, assess)
            text = char(self.request('POST', ['/evaluate?assess=' assess], encode(struct('x', {rows(x, 'x')}))));
            inside = logical(numbers(text, 'inside'));
            value = reshape(numbers(text, 'value'), [], numel(inside)).';
            pages = @(key) permute(reshape(numbers(text, key), [], size(value, 2), numel(inside)), [2 1 3]);
            result = struct('value', value, 'jacobian', pages('jacobian'), 'inside', inside);
            result.version = numbers(text, 'version');
            if strcmp(assess, 'true')
                result.jacobian_std = pages('jacobian_std');
                result.identified = logical(pages('identified'));
                result.coverage = numbers(text, 'coverage');
            end
        end

        function reply = call(self, varargin)
            reply = jsondecode(native2unicode(self.request(varargin{:}), 'UTF-8'));
        end

        function reply = request(self, method, route, body)
            % Octave's webwrite cannot send JSON, so both programs use curl. Its options go in a private file,
            % which keeps the token out of the list of processes, and users' text away from the shell.
            folder = privateFolder();
            cleanup = onCleanup(@() removeFolder(folder));
            file = @(name) fullfile(folder, name);
            options = {'url', [self.Url '/v1/models/' self.Name route], 'request', method, 'noproxy', '*', ...
                       'max-time', num2str(ceil(self.Timeout)), 'output', file('reply'), 'stderr', file('errors'), ...
                       'write-out', '%{http_code}', 'header', 'Content-Type: application/json'};
            if ~isempty(self.Token)
                options = [options, {'header', ['Authorization: Bearer ' self.Token]}];
            end
            if ~isempty(char(self.Authorities))
                options = [options, {'cacert', char(self.Authorities)}];
            end
            if nargin > 3
                writeBytes(file('body'), body);
                options = [options, {'data-binary', ['@' file('body')]}];
            end
            options(2:2:end) = cellfun(@jsonencode, options(2:2:end), 'UniformOutput', false);
            writeBytes(file('options'), strrep(sprintf('%s = %s\n', options{:}), '\/', '/'));
            writeBytes(file('reply'), '');
            writeBytes(file('errors'), '');
            setenv('LOFTLINE_CURL_OPTIONS', file('options'));
            if ispc()
                [failed, said] = system('curl -qgsS -K "%LOFTLINE_CURL_OPTIONS%" 2>&1');
            else  % MATLAB's library path holds a libcurl of its own, which may not suit the system's program
                [failed, said] = system('LD_LIBRARY_PATH= curl -qgsS -K "$LOFTLINE_CURL_OPTIONS" 2>&1');
            end
            if failed
                cause = strtrim([char(readBytes(file('errors'))) regexprep(said, '^\d{3}$', '')]);
                error('Loftline:disconnected', 'no answer from %s (%s). Is "loftline serve" running?', self.Url, cause);
            end
            reply = readBytes(file('reply'));
            code = str2double(regexp(said, '\d{3}(?=\s*$)', 'match', 'once'));
            if ~(code >= 200 && code < 300)
                error('Loftline:refused', '%s (HTTP %d)', detail(reply), code);
            end
        end
    end
end

function text = checked(text, pattern, rule)
    text = char(text);
    if any(text(:) < ' ') || size(text, 1) > 1 || isempty(regexp(['>' text], ['^>(' pattern ')$'], 'once'))
        error('Loftline:input', '%s', rule);
    end
end

function name = checkedName(name)
    name = checked(name, '[A-Za-z0-9][A-Za-z0-9._-]{0,63}', ...
                   'a name is 1 to 64 ASCII letters, digits, ".", "_" or "-", starting with a letter or digit');
end

function values = rows(values, label)
    if ~((isnumeric(values) || islogical(values)) && isreal(values) && ismatrix(values) && ~isempty(values))
        error('Loftline:input', '%s must be a real matrix, with a row for each sample', label);
    end
    values = full(double(values));
    [row, column] = find(isinf(values), 1);
    if ~isempty(row)
        error('Loftline:input', '%s(%d, %d) is infinite', label, row, column);
    end
end

function text = encode(value)
    % Octave's jsonencode writes 1e-20 as 0, so numbers are written here. NaN becomes null.
    if isstruct(value) && isscalar(value)
        pair = @(key) [jsonencode(key) ':' encode(value.(key))];
        text = ['{' strjoin(cellfun(pair, fieldnames(value).', 'UniformOutput', false), ',') '}'];
    elseif isstruct(value)
        text = encode(num2cell(value));
    elseif iscell(value)
        text = ['[' strjoin(cellfun(@encode, value(:).', 'UniformOutput', false), ',') ']'];
    elseif ~isnumeric(value) || isempty(value)
        text = jsonencode(value);
    else
        format = '%.17g,';
        if ~isvector(value)
            format = ['[' repmat(format, 1, size(value, 2) - 1) '%.17g],'];
        end
        text = strrep(sprintf(format, value.'), 'NaN', 'null');
        text(end) = [];
        if ~isscalar(value)
            text = ['[' text ']'];
        end
    end
end

function values = numbers(text, key)
    % A field's numbers as a column, to the last bit. jsondecode would drop axes of length 1. A null is infinite.
    text = text(strfind(text, ['"' key '":']) + numel(key) + 3:end);
    text = text(1:find(text == '"' | text == '}', 1) - 1);
    text(text == '[' | text == ']' | text == ',') = ' ';
    values = sscanf(strrep(strrep(strrep(text, 'null', 'Inf'), 'true', '1'), 'false', '0'), '%f');
end

function text = detail(reply)
    try
        problem = jsondecode(native2unicode(reply, 'UTF-8'));
        text = problem.detail;
    catch  % a proxy's page, not a problem document
        text = 'the server refused';
    end
end

function folder = privateFolder()
    if ispc()
        folder = tempname();
        failed = ~mkdir(folder);
    else
        [failed, folder] = system('mktemp -d');
        folder = strtrim(folder);
    end
    if failed
        error('Loftline:input', 'cannot make a temporary folder in %s', tempdir());
    end
end

function removeFolder(folder)
    delete(fullfile(folder, '*'));
    rmdir(folder);
end

function bytes = readBytes(file)
    handle = openFile(file, 'r');
    bytes = fread(handle, [1 Inf], '*uint8');
    fclose(handle);
end

function writeBytes(file, content)
    if ~isa(content, 'uint8') && ~isempty(content)
        content = unicode2native(char(content), 'UTF-8');
    end
    handle = openFile(file, 'w');
    written = fwrite(handle, content);
    if fclose(handle) ~= 0 || written < numel(content)
        error('Loftline:input', 'cannot write all of %s', file);
    end
end

function handle = openFile(file, mode)
    [handle, cause] = fopen(file, mode);
    if handle < 0
        error('Loftline:input', 'cannot open %s: %s', file, cause);
    end
end
